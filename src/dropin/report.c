#include "src/dropin/report.h"

#include "src/base/float_mode.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Adding -------------------------------------------------------------------------------- */

void report_add_function(report *r, const char *name, uint64_t calls, double seconds)
{
    function_row *line = r->by_function, *end = line + r->function_rows;
    while (line < end && strcmp(line->name, name) != 0)
        line++;
    if (line == r->by_function + FUNCTION_ROWS)
        line--;
    else if (line == end)
        snprintf(line->name, FUNCTION_NAME, "%.*s", FUNCTION_NAME - 1,
                 ++r->function_rows == FUNCTION_ROWS ? "others" : name);
    line->calls += calls;
    line->seconds += seconds;
}

static int compare_calls(const void *left, const void *right)
{
    const call_row *a = left, *b = right;
    int order = (int)a->is.kind - (int)b->is.kind;
    order = order ? order : (int)a->is.form - (int)b->is.form;
    order = order ? order : a->size_class - b->size_class;
    order = order ? order : a->codable - b->codable;
    order = order ? order : strcmp(a->type, b->type);
    return order ? order : strcmp(a->how, b->how);
}

int report_row_like(report *r, const call_row *like)
{
    int row = 0;
    while (row < r->call_rows && compare_calls(&r->by_call[row], like) != 0)
        row++;
    if (row < r->call_rows)
        return row;
    if (row == CALL_ROWS)
        return row - 1;
    call_row *line = &r->by_call[r->call_rows++];
    *line = r->call_rows < CALL_ROWS
                ? *like
                : (call_row){like->is, .size_class = ANY_SIZE, .type = "others", .how = "any"};
    line->calls = line->bytes = 0;
    line->seconds = 0;
    return row;
}

void report_add_to_row(report *r, int row, uint64_t calls, uint64_t bytes, double seconds)
{
    r->by_call[row].calls += calls;
    r->by_call[row].bytes += bytes;
    r->by_call[row].seconds += seconds;
}

void deviation_merge(deviation *into, const deviation *other)
{
    float_mode callers = float_mode_enter();
    into->nmse = fmax(into->nmse, other->nmse);
    into->largest = fmax(into->largest, other->largest);
    into->peak = fmax(into->peak, other->peak);
    into->error_norm = hypot(into->error_norm, other->error_norm);
    into->reference_norm = hypot(into->reference_norm, other->reference_norm);
    float_mode_leave(callers);
}

double overall_nmse(const deviation *all)
{
    double ratio = all->error_norm > 0 ? all->error_norm / all->reference_norm : 0;
    return ratio * ratio;
}

static void add_codec_row(report *r, const codec_row *added)
{
    codec_row *line = r->by_codec, *end = line + r->codec_rows;
    while (line < end && (line->group != added->group || strcmp(line->codec, added->codec) != 0))
        line++;
    if (line == r->by_codec + CODEC_ROWS) {
        line--;
    } else if (line == end) {
        line->group = added->group;
        snprintf(line->codec, CODEC_NAME, "%s",
                 ++r->codec_rows == CODEC_ROWS ? "others" : added->codec);
    }
    if (*added->bypassed)
        memcpy(line->bypassed, added->bypassed, REASON_TEXT);
    line->calls += added->calls;
    line->coded += added->coded;
    line->bytes += added->bytes;
    line->wire_bytes += added->wire_bytes;
    line->seconds += added->seconds;
    line->reference_seconds += added->reference_seconds;
    deviation_merge(&line->error, &added->error);
}

void report_add_comparison(report *r, const comparison *made, collective_group group,
                           uint64_t bytes)
{
    codec_row one = {.group = group,
                     .calls = 1,
                     .coded = *made->halved.codec != '\0',
                     .bytes = bytes,
                     .wire_bytes = made->halved.wire_bytes,
                     .seconds = made->halved.seconds,
                     .reference_seconds = made->reference_seconds};
    memcpy(one.codec, made->codec, CODEC_NAME);
    if (made->halved.bypassed) /* then the call says nothing of the codec's error */
        snprintf(one.bypassed, REASON_TEXT, "%s", made->halved.bypassed);
    else
        one.error = made->error;
    add_codec_row(r, &one);
}

void report_merge(report *into, const report *other)
{
    into->ranks += other->ranks;
    into->seconds += other->seconds;
    into->comparing_seconds += other->comparing_seconds;
    into->coded.calls += other->coded.calls;
    into->coded.bytes += other->coded.bytes;
    into->coded.wire_bytes += other->coded.wire_bytes;
    into->coded.exact_wire_bytes += other->coded.exact_wire_bytes;
    into->skipped += other->skipped;
    if (other->skipped)
        memcpy(into->why_skipped, other->why_skipped, REASON_TEXT);
    for (const function_row *f = other->by_function; f < other->by_function + other->function_rows;
         f++)
        report_add_function(into, f->name, f->calls, f->seconds);
    for (const call_row *c = other->by_call; c < other->by_call + other->call_rows; c++)
        report_add_to_row(into, report_row_like(into, c), c->calls, c->bytes, c->seconds);
    for (int row = 0; row < other->codec_rows; row++)
        add_codec_row(into, &other->by_codec[row]);
}

/* ---- Sorting ------------------------------------------------------------------------------- */

static int longest_first(const void *left, const void *right)
{
    const function_row *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static int by_group_then_most_sent(const void *left, const void *right)
{
    const codec_row *a = left, *b = right;
    int order = (int)a->group - (int)b->group;
    return order ? order : (a->wire_bytes < b->wire_bytes) - (a->wire_bytes > b->wire_bytes);
}

void report_sort(report *r)
{
    qsort(r->by_function, (size_t)r->function_rows, sizeof *r->by_function, longest_first);
    qsort(r->by_call, (size_t)r->call_rows, sizeof *r->by_call, compare_calls);
    qsort(r->by_codec, (size_t)r->codec_rows, sizeof *r->by_codec, by_group_then_most_sent);
}
