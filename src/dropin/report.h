/* A program's calls added up, on one rank or on all. A report holds no pointers, so that it can be
 * sent as it is. Nothing here locks. */
#ifndef DROPIN_REPORT_H
#define DROPIN_REPORT_H

#include "src/dropin/measure.h"
#include "src/dropin/reason.h"

enum {
    TYPE_NAME = 32,
    FUNCTION_NAME = 40,
    REASON_TEXT = 48,
    ROUTE_TEXT = CODEC_NAME + REASON_TEXT,
    COMMAND_TEXT = 2048,
    FUNCTION_ROWS = 128,
    CALL_ROWS = 512,
    CODEC_ROWS = 48,
    ANY_SIZE = 65
};

/* The calls to one of MPI's functions. */
typedef struct function_row {
    char name[FUNCTION_NAME];
    uint64_t calls;
    double seconds;
} function_row;

/* The collectives of one kind, type and size class that went one way. */
typedef struct call_row {
    call_identity is;
    int size_class; /* the bit length of a call's bytes; all under LEAST_CODABLE are one class */
    char type[TYPE_NAME], how[ROUTE_TEXT];
    bool is_double, accelerated, coded;
    bool codable; /* floats, enough of them, and between nodes */
    uint64_t calls, bytes;
    double seconds;
} call_row;

/* The comparisons of one codec with the reference, on one group of calls. */
typedef struct codec_row {
    char codec[CODEC_NAME];
    collective_group group;
    char bypassed[REASON_TEXT]; /* the latest reason, or empty */
    uint64_t calls, coded, bytes, wire_bytes;
    double seconds, reference_seconds;
    deviation error; /* the worst of any call, but the norms are over all calls */
} codec_row;

typedef struct report {
    /* The job, and its settings. */
    int rank, size;
    int ranks;            /* how many are added up here */
    int nodes, node_size; /* the second is that of the fullest; 0 if they are not known */
    struct {
        double bytes_per_second, seconds;
        char origin[16]; /* "measured" or "stated"; empty if it is not known */
    } link;
    bool sees_all_calls; /* not only those of hvd_mpi.h */
    bool observing, threshold_stated;
    uint64_t audit;
    size_t least_coded;
    char codec[CODEC_NAME];     /* empty if none is named */
    bool groups[CALL_GROUPS];   /* that it may run on */
    char command[COMMAND_TEXT]; /* the program's, as a shell would take it */

    /* The rest is summed over the ranks. */
    double seconds, comparing_seconds; /* the run's, and how many of them went into comparisons */
    struct {
        uint64_t calls, bytes, wire_bytes, exact_wire_bytes;
    } coded;
    uint64_t skipped;
    char why_skipped[REASON_TEXT]; /* the latest reason */

    /* In each, the last row takes whatever finds no other. */
    int function_rows, call_rows, codec_rows;
    function_row by_function[FUNCTION_ROWS];
    call_row by_call[CALL_ROWS];
    codec_row by_codec[CODEC_ROWS];
} report;

void report_add_function(report *r, const char *name, uint64_t calls, double seconds);
/* Finds the row with this description, or adds an empty one. */
int report_row_like(report *r, const call_row *like);
void report_add_to_row(report *r, int row, uint64_t calls, uint64_t bytes, double seconds);
void report_add_comparison(report *r, const comparison *made, collective_group group,
                           uint64_t bytes);
/* Adds the figures of other ranks. */
void report_merge(report *into, const report *other);
/* Puts the rows in the order in which they are shown. */
void report_sort(report *r);

void deviation_merge(deviation *into, const deviation *other);
/* Not the mean of the calls' own, which one sum that cancels to nothing would swamp. */
double overall_nmse(const deviation *all);

/* The mean of the ranks. A count is rounded up, so that no call seems to be missing. */
static inline double mean(const report *r, double total)
{
    return total / r->ranks;
}

static inline unsigned long long mean_count(const report *r, uint64_t total)
{
    return (total + (uint64_t)r->ranks - 1) / (uint64_t)r->ranks;
}

#endif
