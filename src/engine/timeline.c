#include "src/engine/timeline.h"

#include "src/base/clock.h"
#include "src/base/error.h"
#include "src/base/hash.h"
#include "src/base/hash_table.h"
#include "src/base/json.h"
#include "src/base/rank_path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LINES = 8192 };
enum { CALLS = 1, CHANNELS = 2 }; /* the trace's two processes */

/* A line of the display, which the trace format calls a thread. */
typedef struct trace_line {
    UT_hash_handle hh;
    uint64_t key;
} trace_line;

struct timeline {
    FILE *file;
    double start;
    int lines_used, channels_used;
    trace_line *by_key;
    trace_line lines[MAX_LINES];
    char path[];
};

static void write_title(timeline *t, const char *of, int process, int line, const char *title)
{
    fprintf(t->file,
            "{\"ph\":\"M\",\"name\":\"%s_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":", of,
            process, line);
    json_write_string(t->file, title);
    fputs("}}", t->file);
}

/* Returns the number of the line with this key, and writes its title if it is new. New keys all
 * share line 0 when the lines or the memory have run out. */
static int line_for(timeline *t, uint64_t key, int process, const char *title)
{
    trace_line *line = NULL;
    HASH_FIND(hh, t->by_key, &key, sizeof key, line);
    if (line)
        return (int)(line - t->lines) + 1;
    if (t->lines_used == MAX_LINES)
        return 0;
    line = &t->lines[t->lines_used];
    line->key = key;
    HASH_ADD(hh, t->by_key, key, sizeof key, line);
    if (!HASH_WAS_ADDED(line->hh))
        return 0;
    t->channels_used += process == CHANNELS;
    fputs(",\n", t->file);
    write_title(t, "thread", process, ++t->lines_used, title);
    return t->lines_used;
}

static void write_span(timeline *t, int process, int line, const char *what,
                       const char *const *names, int count, double began, double ended)
{
    /* Whole nanoseconds, so that spans which touch do not overlap, and no locale has a say. */
    long long from = began > t->start ? (long long)((began - t->start) * 1e9) : 0;
    long long length = (long long)((ended - t->start) * 1e9) - from;
    length = length > 0 ? length : 0;
    fprintf(t->file,
            ",\n{\"ph\":\"X\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%lld.%03lld,"
            "\"dur\":%lld.%03lld,\"args\":{\"calls\":[",
            what, process, line, from / 1000, from % 1000, length / 1000, length % 1000);
    for (int i = 0; i < count; i++) {
        fputs(i ? "," : "", t->file);
        json_write_string(t->file, names[i]);
    }
    fputs("]}}", t->file);
}

void timeline_stage(timeline *t, uint64_t variant, const char *name, const char *stage,
                    double began, double ended)
{
    int line = line_for(t, hash_text(variant, name), CALLS, *name ? name : "(no name)");
    write_span(t, CALLS, line, stage, &name, 1, began, ended);
}

void timeline_activity(timeline *t, const void *worker, const char *activity,
                       const char *const *names, int count, double began, double ended)
{
    char title[32];
    snprintf(title, sizeof title, "channel %d", t->channels_used);
    int line = line_for(t, hash_word(1, (uintptr_t)worker), CHANNELS, title);
    write_span(t, CHANNELS, line, activity, names, count, began, ended);
}

hvd_status timeline_open(const char *path, int rank, timeline **out)
{
    *out = NULL;
    char own[PATH_MAX];
    if (!rank_path(path, rank, own))
        return HVD_OK;
    timeline *t = calloc(1, sizeof *t + strlen(own) + 1);
    if (!t)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    memcpy(t->path, own, strlen(own) + 1);
    if (!(t->file = fopen(own, "we"))) {
        error_set("cannot write the timeline to %.300s: %m", own);
        free(t);
        return HVD_ERR_FILE;
    }
    t->start = seconds_now();
    fputs("[\n", t->file);
    write_title(t, "process", CALLS, 0, "calls");
    fputs(",\n", t->file);
    write_title(t, "process", CHANNELS, 0, "channels");
    *out = t;
    return HVD_OK;
}

hvd_status timeline_close(timeline *t)
{
    if (!t)
        return HVD_OK;
    fputs("\n]\n", t->file);
    errno = EIO;
    bool failed = ferror(t->file);
    failed |= fclose(t->file) != 0;
    if (failed)
        error_set("cannot write the timeline to %.300s: %m", t->path);
    HASH_CLEAR(hh, t->by_key);
    free(t);
    return failed ? HVD_ERR_FILE : HVD_OK;
}
