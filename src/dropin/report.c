#include "src/dropin/report.h"

#include "src/base/float_mode.h"

#include <math.h>
#include <string.h>

static call_row *call_row_for(report *r, int size_class, const char *type, const char *how)
{
    call_row *line = r->by_call;
    for (; line < r->by_call + r->call_rows; line++)
        if (line->size_class == size_class && strncmp(line->type, type, TYPE_NAME - 1) == 0 &&
            strncmp(line->how, how, ROUTE_TEXT - 1) == 0)
            return line;
    if (r->call_rows == CALL_ROWS)
        return line - 1;
    bool last = ++r->call_rows == CALL_ROWS;
    line->size_class = last ? ANY_SIZE : size_class;
    snprintf(line->type, TYPE_NAME, "%s", last ? "others" : type);
    snprintf(line->how, ROUTE_TEXT, "%s", last ? "any" : how);
    return line;
}

void report_add_call(report *r, const char *type, const char *how, uint64_t bytes, double seconds)
{
    call_row *line = call_row_for(r, bytes ? 64 - __builtin_clzll(bytes) : 0, type, how);
    line->calls++;
    line->bytes += bytes;
    line->seconds += seconds;
    r->calls++;
    r->seconds += seconds;
}

static codec_row *codec_row_for(report *r, const char *name)
{
    codec_row *line = r->by_codec;
    for (; line < r->by_codec + r->codec_rows; line++)
        if (strcmp(line->codec, name) == 0)
            return line;
    if (r->codec_rows == CODEC_ROWS)
        return line - 1;
    snprintf(line->codec, CODEC_NAME, "%s", ++r->codec_rows == CODEC_ROWS ? "others" : name);
    return line;
}

void report_add_comparison(report *r, const comparison *made, uint64_t bytes)
{
    codec_row *line = codec_row_for(r, made->codec);
    line->calls++;
    line->coded += made->halved.codec[0] != '\0';
    if (made->halved.bypassed)
        line->bypassed = made->halved.bypassed;
    line->bytes += bytes;
    line->wire_bytes += made->halved.wire_bytes;
    line->seconds += made->halved.seconds;
    line->reference_seconds += made->reference_seconds;

    /* A call in which the codec did not run says nothing of its error. */
    if (made->halved.bypassed)
        return;
    float_mode callers = float_mode_enter();
    deviation *all = &line->error;
    all->nmse = fmax(all->nmse, made->error.nmse);
    all->largest = fmax(all->largest, made->error.largest);
    all->peak = fmax(all->peak, made->error.peak);
    all->error_norm = hypot(all->error_norm, made->error.error_norm);
    all->reference_norm = hypot(all->reference_norm, made->error.reference_norm);
    float_mode_leave(callers);
}
