/* The drop-in's report, as JSON. docs/drop-in.md lists its fields. */
#include "src/base/json.h"
#include "src/dropin/report_file.h"

#include <math.h>

/* Writes lists and objects with a comma between their members. */
typedef struct writer {
    FILE *file;
    bool needs_comma;
} writer;

/* `key` is NULL for a member of a list. */
static void begin_member(writer *w, const char *key)
{
    fputs(w->needs_comma ? ", " : "", w->file);
    if (key)
        fprintf(w->file, "\"%s\": ", key);
    w->needs_comma = true;
}

static void open_with(writer *w, const char *key, char bracket)
{
    begin_member(w, key);
    fprintf(w->file, "\n%c", bracket);
    w->needs_comma = false;
}

static void close_with(writer *w, char bracket)
{
    fputc(bracket, w->file);
    w->needs_comma = true;
}

/* An empty text is null. */
static void text(writer *w, const char *key, const char *value)
{
    begin_member(w, key);
    if (*value)
        json_write_string(w->file, value);
    else
        fputs("null", w->file);
}

static void number(writer *w, const char *key, double value)
{
    begin_member(w, key);
    fprintf(w->file, isfinite(value) ? "%.15g" : "null", value);
}

static void write_verdict(writer *w, const verdict *v)
{
    static const char *const findings[] = {[CANNOT_HELP] = "cannot help",
                                           [MAY_HELP] = "may help",
                                           [WOULD_HELP] = "would help",
                                           [HELPED] = "helped",
                                           [DID_NOT_HELP] = "did not help"};
    open_with(w, "verdict", '{');
    text(w, "finding", findings[v->finding]);
    text(w, "time", v->time);
    text(w, "answer", v->answer);
    text(w, "next_command", v->command);
    number(w, "saved_seconds", v->saved_seconds != 0 ? v->saved_seconds : NAN);
    close_with(w, '}');
}

static void write_link(writer *w, const report *r)
{
    bool known = *r->link.origin;
    open_with(w, "link", '{');
    text(w, "origin", r->link.origin);
    number(w, "bytes_per_second", known ? r->link.bytes_per_second : NAN);
    number(w, "latency_seconds", known ? r->link.seconds : NAN);
    close_with(w, '}');
}

static void write_functions(writer *w, const report *r)
{
    open_with(w, "functions", '[');
    for (const function_row *f = r->by_function; f < r->by_function + r->function_rows; f++) {
        open_with(w, NULL, '{');
        text(w, "name", f->name);
        number(w, "calls", mean(r, (double)f->calls));
        number(w, "seconds", mean(r, f->seconds));
        close_with(w, '}');
    }
    close_with(w, ']');
}

static void write_collectives(writer *w, const report *r)
{
    open_with(w, "collectives", '[');
    for (const call_row *c = r->by_call; c < r->by_call + r->call_rows; c++) {
        open_with(w, NULL, '{');
        text(w, "name", mpi_call_name(c->is));
        text(w, "type", c->type);
        number(w, "under_bytes", c->size_class == ANY_SIZE ? NAN : ldexp(1, c->size_class));
        text(w, "run_by", c->how);
        number(w, "calls", mean(r, (double)c->calls));
        number(w, "bytes", mean(r, (double)c->bytes));
        number(w, "seconds", mean(r, c->seconds));
        close_with(w, '}');
    }
    close_with(w, ']');
}

static void write_comparisons(writer *w, const report *r)
{
    open_with(w, "comparisons", '[');
    for (const codec_row *c = r->by_codec; c < r->by_codec + r->codec_rows; c++) {
        bool ran = c->coded > 0 || !*c->bypassed;
        open_with(w, NULL, '{');
        text(w, "codec", c->codec);
        text(w, "on", collective_group_names[c->group]);
        text(w, "bypassed", c->bypassed);
        number(w, "calls", mean(r, (double)c->calls));
        number(w, "coded", mean(r, (double)c->coded));
        number(w, "sent_bytes", mean(r, (double)c->wire_bytes));
        number(w, "seconds", mean(r, c->seconds));
        number(w, "mpi_seconds", mean(r, c->reference_seconds));
        number(w, "nmse", ran ? overall_nmse(&c->error) : NAN);
        number(w, "worst_nmse", ran ? c->error.nmse : NAN);
        number(w, "max_error", ran ? c->error.largest : NAN);
        number(w, "max_value", ran ? c->error.peak : NAN);
        close_with(w, '}');
    }
    close_with(w, ']');
}

void report_write_json(const report *r, const verdict *v, FILE *file)
{
    writer w = {.file = file};
    fputc('{', file);
    text(&w, "halved", HVD_VERSION);
    text(&w, "command", r->command);
    number(&w, "ranks", r->size);
    number(&w, "rank", r->ranks > 1 ? NAN : (double)r->rank);
    number(&w, "nodes", r->nodes ? (double)r->nodes : NAN);
    number(&w, "seconds", mean(r, r->seconds - r->comparing_seconds));
    number(&w, "mpi_seconds", v->mpi_seconds);
    number(&w, "coded_sent_bytes", mean(r, (double)r->coded.wire_bytes));
    number(&w, "coded_exact_bytes", mean(r, (double)r->coded.exact_wire_bytes));
    write_verdict(&w, v);
    write_link(&w, r);
    write_functions(&w, r);
    write_collectives(&w, r);
    write_comparisons(&w, r);
    fputs("}\n", file);
}
