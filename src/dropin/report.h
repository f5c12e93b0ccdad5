/* One process's allreduces added up, and the text that shows them. Nothing here locks. */
#ifndef DROPIN_REPORT_H
#define DROPIN_REPORT_H

#include "src/dropin/measure.h"

#include <stdio.h>

enum {
    TYPE_NAME = 32,
    ROUTE_TEXT = CODEC_NAME + 48,
    CALL_ROWS = 512,
    CODEC_ROWS = 32,
    ANY_SIZE = 65
};

/* The calls of one type and size class that went one way. */
typedef struct call_row {
    int size_class; /* the bit length of a call's bytes */
    char type[TYPE_NAME], how[ROUTE_TEXT];
    uint64_t calls, bytes;
    double seconds;
} call_row;

/* The comparisons of one codec with the reference. */
typedef struct codec_row {
    char codec[CODEC_NAME];
    const char *bypassed; /* the latest reason */
    uint64_t calls, coded, bytes, wire_bytes;
    double seconds, reference_seconds;
    deviation error; /* the worst of any call, but the norms are over all calls */
} codec_row;

typedef struct report {
    int rank, size;
    bool observing;
    uint64_t audit;
    double began;

    uint64_t calls, accelerated;
    double seconds;
    struct {
        uint64_t calls, bytes, wire_bytes, exact_wire_bytes;
    } coded;
    uint64_t skipped;
    const char *why_skipped; /* the latest reason */

    /* In each, the last row takes whatever finds no other. */
    int call_rows, codec_rows;
    call_row by_call[CALL_ROWS];
    codec_row by_codec[CODEC_ROWS];
} report;

void report_add_call(report *r, const char *type, const char *how, uint64_t bytes, double seconds);
void report_add_comparison(report *r, const comparison *made, uint64_t bytes);

/* Sorts the rows, and writes them. */
void report_write(report *r, FILE *file);

#endif
