/* The drop-in's report, as text. */
#include "src/dropin/phrase.h"
#include "src/dropin/report_file.h"

enum { FUNCTIONS_SHOWN = 10 };

static void write_verdict(const verdict *v, FILE *file)
{
    const char *const lines[] = {v->time, v->answer, v->link, v->advice};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        if (*lines[i])
            fprintf(file, "%s\n", lines[i]);
    if (*v->command)
        fprintf(file, "    %s\n", v->command);
}

static void write_functions(const report *r, FILE *file)
{
    fprintf(file, "\n%-28s %9s %9s\n", "function", "calls", "seconds");
    for (int row = 0; row < r->function_rows && row < FUNCTIONS_SHOWN; row++) {
        const function_row *line = &r->by_function[row];
        fprintf(file, "%-28s %9llu %9.4f\n", line->name, mean_count(r, line->calls),
                mean(r, line->seconds));
    }
}

static phrase size_range(int size_class)
{
    phrase made = {"any"};
    if (ldexp(1, size_class) == LEAST_CODABLE)
        snprintf(made.text, sizeof made.text, "<%.16s", in_bytes(LEAST_CODABLE).text);
    else if (size_class != ANY_SIZE)
        snprintf(made.text, sizeof made.text, "%.16s to <%.16s",
                 in_bytes(ldexp(1, size_class - 1)).text, in_bytes(ldexp(1, size_class)).text);
    return made;
}

/* The rows from `first` up to `end` are of one kind. */
static void write_kind(const report *r, mpi_kind kind, const call_row *first, const call_row *end,
                       FILE *file)
{
    uint64_t calls = 0, accelerated = 0;
    double seconds = 0;
    for (const call_row *line = first; line < end; line++) {
        calls += line->calls;
        accelerated += line->accelerated ? line->calls : 0;
        seconds += line->seconds;
    }
    fprintf(file, "\n%llu %s calls: %llu accelerated, %llu passed to MPI. They took %.4f s.\n",
            mean_count(r, calls), mpi_kind_name(kind), mean_count(r, accelerated),
            mean_count(r, calls) - mean_count(r, accelerated), mean(r, seconds));
    if (first < end)
        fprintf(file, "%-20s %-22s %9s %10s %9s  %s\n", "size", "type", "calls", "data", "seconds",
                "run by");
    static const char *const forms[CALL_FORMS] = {"", ", non-blocking", ", persistent"};
    for (const call_row *line = first; line < end; line++)
        fprintf(file, "%-20s %-22s %9llu %10s %9.4f  %s%s\n", size_range(line->size_class).text,
                line->type, mean_count(r, line->calls), in_bytes(mean(r, (double)line->bytes)).text,
                mean(r, line->seconds), line->how, forms[line->is.form]);
}

static void write_calls(const report *r, FILE *file)
{
    const call_row *end = r->by_call;
    for (mpi_kind kind = 0; kind < MPI_KINDS; kind++) {
        const call_row *first = end;
        while (end < r->by_call + r->call_rows && end->is.kind == kind)
            end++;
        if (first < end || kind == KIND_ALLREDUCE)
            write_kind(r, kind, first, end, file);
    }
}

static void write_comparison(const report *r, const codec_row *line, FILE *file)
{
    fprintf(file, "%-12s %7llu %7llu %10s %9.4f %9.4f", line->codec, mean_count(r, line->calls),
            mean_count(r, line->coded), in_bytes(mean(r, (double)line->wire_bytes)).text,
            mean(r, line->seconds), mean(r, line->reference_seconds));
    if (*line->bypassed && line->coded == 0)
        fprintf(file, " %10s %10s %10s %10s\n", "-", "-", "-", "-");
    else
        fprintf(file, " %10.3e %10.3e %10.3e %10.3e\n", overall_nmse(&line->error),
                line->error.nmse, line->error.largest, line->error.peak);
}

static void write_comparisons(const report *r, FILE *file)
{
    const codec_row *end = r->by_codec + r->codec_rows;
    for (const codec_row *line = r->by_codec; line < end; line++) {
        if (line == r->by_codec || line->group != line[-1].group)
            fprintf(file, "\n%-12s %7s %7s %10s %9s %9s %10s %10s %10s %10s\n",
                    collective_group_names[line->group], "calls", "coded", "sent", "seconds",
                    "in MPI", "NMSE", "worst NMSE", "max error", "max value");
        write_comparison(r, line, file);
    }
    for (const codec_row *line = r->by_codec; line < end; line++)
        if (*line->bypassed)
            fprintf(file, "%s cannot apply to %llu calls (%s), which its errors leave out.\n",
                    line->codec, mean_count(r, line->calls - line->coded), line->bypassed);
}

static void write_observations(const report *r, FILE *file)
{
    if (r->observing)
        fputs("\nObserved: the program got MPI's results, and each codec was tried beside them.\n",
              file);
    else
        fprintf(file, "\nAudited: one coded call in %llu was repeated in MPI.\n",
                (unsigned long long)r->audit);
    write_comparisons(r, file);
    if (r->skipped)
        fprintf(file, "Not compared: %llu calls (the latest: %s).\n", mean_count(r, r->skipped),
                r->why_skipped);
}

void report_write_text(const report *r, const verdict *v, FILE *file)
{
    if (r->ranks > 1)
        fprintf(file, "Halved " HVD_VERSION " report, means of all %d ranks\n", r->ranks);
    else
        fprintf(file, "Halved " HVD_VERSION " report, rank %d of %d\n", r->rank, r->size);
    write_verdict(v, file);
    if (r->function_rows)
        write_functions(r, file);
    write_calls(r, file);
    if (r->codec_rows || r->skipped)
        write_observations(r, file);
}
