/* The drop-in's report, as text. */
#include "src/dropin/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct phrase {
    char text[64];
} phrase;

static phrase in_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; fabs(bytes) >= 1024 && unit < 6; unit++)
        bytes /= 1024;
    phrase made;
    snprintf(made.text, sizeof made.text, "%.4g %s", bytes, units[unit]);
    return made;
}

static phrase size_range(int size_class)
{
    phrase made = {"any"};
    if (size_class == 0)
        return in_bytes(0);
    if (size_class != ANY_SIZE)
        snprintf(made.text, sizeof made.text, "%.16s to <%.16s",
                 in_bytes(ldexp(1, size_class - 1)).text, in_bytes(ldexp(1, size_class)).text);
    return made;
}

static int by_size(const void *left, const void *right)
{
    const call_row *a = left, *b = right;
    if (a->size_class != b->size_class)
        return a->size_class - b->size_class;
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->how, b->how);
}

static void write_calls(const report *r, FILE *file)
{
    fprintf(file, "\n%-20s %-22s %9s %10s %9s  %s\n", "size", "type", "calls", "data", "seconds",
            "run by");
    for (const call_row *line = r->by_call; line < r->by_call + r->call_rows; line++)
        fprintf(file, "%-20s %-22s %9" PRIu64 " %10s %9.4f  %s\n",
                size_range(line->size_class).text, line->type, line->calls,
                in_bytes((double)line->bytes).text, line->seconds, line->how);
}

static void write_bytes_saved(const report *r, FILE *file)
{
    double sent = (double)r->coded.wire_bytes, exact = (double)r->coded.exact_wire_bytes;
    fprintf(file,
            "\nBytes saved: %s. Coded calls sent %s; an exact ring would send %s (computed).\n",
            in_bytes(exact - sent).text, in_bytes(sent).text, in_bytes(exact).text);
}

static void write_time_saved(const report *r, FILE *file)
{
    double saved = 0, bytes = 0;
    for (const codec_row *line = r->by_codec; line < r->by_codec + r->codec_rows; line++) {
        saved += line->reference_seconds - line->seconds;
        bytes += (double)line->bytes;
    }
    if (bytes == 0)
        fputs("Time saved: not measured; --audit N times every Nth coded call in MPI too.\n", file);
    else
        fprintf(file,
                "Time saved: %.4f s measured on the audited calls; at that rate an estimated "
                "%.4f s on all %" PRIu64 ".\n",
                saved, saved / bytes * (double)r->coded.bytes, r->coded.calls);
}

/* Not the mean of the calls' own, which one sum that cancels to nothing would swamp. */
static double overall_nmse(const deviation *all)
{
    double ratio = all->error_norm > 0 ? all->error_norm / all->reference_norm : 0;
    return ratio * ratio;
}

static void write_comparisons(const report *r, FILE *file)
{
    const codec_row *end = r->by_codec + r->codec_rows;
    fprintf(file, "%-12s %7s %7s %10s %9s %9s %10s %10s %10s %10s\n", "codec", "calls", "coded",
            "sent", "seconds", "in MPI", "NMSE", "worst NMSE", "max error", "max value");
    for (const codec_row *line = r->by_codec; line < end; line++) {
        fprintf(file, "%-12s %7" PRIu64 " %7" PRIu64 " %10s %9.4f %9.4f", line->codec, line->calls,
                line->coded, in_bytes((double)line->wire_bytes).text, line->seconds,
                line->reference_seconds);
        if (line->bypassed && line->coded == 0)
            fprintf(file, " %10s %10s %10s %10s\n", "-", "-", "-", "-");
        else
            fprintf(file, " %10.3e %10.3e %10.3e %10.3e\n", overall_nmse(&line->error),
                    line->error.nmse, line->error.largest, line->error.peak);
    }
    for (const codec_row *line = r->by_codec; line < end; line++)
        if (line->bypassed)
            fprintf(file,
                    "%s cannot apply to %" PRIu64 " calls (%s), which its errors leave out.\n",
                    line->codec, line->calls - line->coded, line->bypassed);
}

static void write_observations(const report *r, FILE *file)
{
    if (r->observing)
        fputs("\nObserved: the program got MPI's results, and each codec was tried beside them.\n"
              "In use, a codec runs only where it pays: not within a node, nor on a fast link.\n",
              file);
    else
        fprintf(file, "\nAudited: one coded call in %" PRIu64 " was repeated in MPI.\n", r->audit);
    if (r->codec_rows)
        write_comparisons(r, file);
    else
        fputs("No call was compared.\n", file);
    if (r->skipped)
        fprintf(file, "Not compared: %" PRIu64 " calls (the latest: %s).\n", r->skipped,
                r->why_skipped);
}

void report_write(report *r, FILE *file)
{
    qsort(r->by_call, (size_t)r->call_rows, sizeof *r->by_call, by_size);
    fprintf(file, "Halved " HVD_VERSION " report, rank %d of %d\n", r->rank, r->size);
    fprintf(file,
            "%" PRIu64 " allreduce calls: %" PRIu64 " accelerated, %" PRIu64
            " passed to MPI. They took %.4f s of %.4f s.\n",
            r->calls, r->accelerated, r->calls - r->accelerated, r->seconds,
            seconds_now() - r->began);
    if (r->calls)
        write_calls(r, file);
    if (r->coded.calls) {
        write_bytes_saved(r, file);
        write_time_saved(r, file);
    }
    if (r->observing || r->audit)
        write_observations(r, file);
}
