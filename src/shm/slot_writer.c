#include "src/shm/slot_writer.h"

#include "src/base/clock.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    MIN_TIMED = 16 << 10, /* bytes; below it the fence and the clock would tell */
    TRIAL = 2,            /* copies in a row: the first meets what the other kind left behind */
    TRIAL_PERIOD = 64
};

/* Streaming also costs the readers, who must then go to memory. */
#define STREAMING_HANDICAP 3.0
/* So that one interrupted copy changes nothing. */
#define STEEPEST_RISE 1.5

#ifdef __SSE2__
#include <emmintrin.h>

enum { CAN_STREAM = true, LINE = 64 };

static void stream(char *to, const char *from, size_t bytes)
{
    size_t done = -(uintptr_t)to % LINE;
    memcpy(to, from, done);
    for (; done + LINE <= bytes; done += LINE)
        for (size_t i = done; i < done + LINE; i += sizeof(__m128i))
            _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
    memcpy(to + done, from + done, bytes - done);
    _mm_sfence(); /* a release store alone does not order these */
}
#else
enum { CAN_STREAM = false };
#define stream memcpy
#endif

store_kind slot_writer_choose(const slot_writer *w)
{
    if (w->copies < STORE_KINDS * (unsigned long)TRIAL)
        return w->copies < TRIAL ? STREAMING_STORES : PLAIN_STORES;
    bool streams = STREAMING_HANDICAP * w->cost[STREAMING_STORES] < w->cost[PLAIN_STORES];
    bool is_trial = w->copies % TRIAL_PERIOD < TRIAL;
    return streams != is_trial ? STREAMING_STORES : PLAIN_STORES;
}

void slot_writer_learn(slot_writer *w, store_kind kind, double cost)
{
    w->cost[kind] = w->cost[kind] > 0 ? fmin(cost, STEEPEST_RISE * w->cost[kind]) : cost;
    w->copies++;
}

void slot_write(slot_writer *w, void *to, const void *from, size_t bytes)
{
    if (!CAN_STREAM || bytes < MIN_TIMED) {
        memcpy(to, from, bytes);
        return;
    }
    store_kind kind = slot_writer_choose(w);
    double start = seconds_now();
    if (kind == STREAMING_STORES)
        stream(to, from, bytes);
    else
        memcpy(to, from, bytes);
    slot_writer_learn(w, kind, (seconds_now() - start) / (double)bytes);
}
