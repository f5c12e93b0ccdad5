/* A collective call as one rank made it: its arguments checked, and its defaults filled in. */
#ifndef OPS_REQUEST_H
#define OPS_REQUEST_H

#include "src/config/settings.h"

typedef enum call_kind {
    CALL_ALLREDUCE,
    CALL_BARRIER,
    CALL_SHUTDOWN,
    CALL_TOGETHER, /* work that all ranks do at once, such as a checkpoint */
    CALL_JOIN,
    CALL_BROADCAST,
    CALL_ALLGATHER,
    CALL_REDUCESCATTER,
    CALL_ALLTOALL
} call_kind;

/* What the ranks compare of a name's state. */
typedef struct state_summary {
    uint64_t uses;                           /* so far; they seed its random draws */
    double residual_factor, momentum_factor; /* 0 where it holds none */
    bool import_failed;
} state_summary;

typedef struct request {
    call_kind kind;
    hvd_status refused; /* if not HVD_OK, this thread's error says why */
    const char *name;   /* "" if it has none */

    const void *input;
    void *output;
    int device; /* that holds the buffers, or HOST_MEMORY */
    size_t count;
    hvd_type type;
    hvd_op op;
    int root;
    double prescale, postscale;
    const size_t *shape;
    size_t dimensions;
    size_t row_count; /* the elements in a row; not set for an allreduce */
    /* A reduce-scatter's rows for each rank, or NULL for even shares. The caller vouches that they
     * add up, and are the same on all ranks. */
    const size_t *shares;
    void *stream;
    int priority;
    hvd_algorithm algorithm;
    codec_choice codec;
    state_summary state;
    void *extra;         /* a collective's own data on the heap, or NULL */
    bool could_overflow; /* by the ranks' peaks, once they have agreed on the call */
} request;

/* Only these calls can lose anything, or use state. */
static inline bool request_sums_floats(const request *r)
{
    return element_is_float(r->type) && (r->op == HVD_SUM || r->op == HVD_AVERAGE);
}

/* Whether ranks may differ in the first dimension. */
static inline bool request_is_uneven(const request *r)
{
    return r->kind == CALL_ALLGATHER || r->kind == CALL_ALLTOALL;
}

static inline bool request_reduces(const request *r)
{
    return r->kind == CALL_ALLREDUCE || r->kind == CALL_REDUCESCATTER;
}

/* The first dimension. */
static inline size_t request_rows(const request *r)
{
    return r->dimensions ? r->shape[0] : r->count;
}

/* Where a row starts. The buffer may be NULL if it is empty. */
static inline char *request_row_in(const request *r, const void *buffer, size_t row)
{
    return buffer ? (char *)buffer + row * r->row_count * element_size(r->type) : NULL;
}

/* The caller's options, which may be NULL, with the scales that they leave out set to 1. */
hvd_status options_read(const hvd_options *given, hvd_options *options);

request request_without_data(call_kind kind, const hvd_options *options);

request request_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                          const hvd_options *options, const settings *defaults);

/* The arguments of an allreduce or a barrier, unchecked. */
typedef struct raw_call {
    call_kind kind;
    const void *input;
    void *output;
    size_t count;
    hvd_type type;
    hvd_op op;
    const hvd_options *options;
} raw_call;

request request_from(const raw_call *given, const settings *defaults);

/* Gives a request these buffers, and checks them. */
hvd_status request_take_buffers(request *r, const void *input, void *output);
/* Reads and checks the options, for a request that has its kind, count, type and op. */
hvd_status request_take_options(request *r, const hvd_options *given, const settings *defaults);
/* Finds the memory that holds its buffers, of which either may be NULL. */
hvd_status request_locate(request *r);

/* Parses a codec, and suits it to the request's name. */
hvd_status request_choose_codec(request *r, const char *text, const settings *defaults);

const char *call_kind_name(call_kind kind);

#endif
