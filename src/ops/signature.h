/* What ranks must agree on in a call: as a hash, to check it cheaply, and as text, to explain. */
#ifndef OPS_SIGNATURE_H
#define OPS_SIGNATURE_H

#include "src/base/error.h"
#include "src/ops/request.h"

enum { SIGNATURE_FIELDS = 14, FIELD_TEXT = 128 };

typedef struct signature {
    int rank;
    char fields[SIGNATURE_FIELDS][FIELD_TEXT];
} signature;

/* How some ranks' requests differ. Merging is commutative, so all ranks end with the same. */
typedef struct mismatch {
    signature first;   /* the lowest rank's */
    signature other;   /* one that differs from it, or the same again */
    int refusing_rank; /* the lowest, or INT_MAX */
    hvd_status refusal;
    char why[ERROR_TEXT];
} mismatch;

/* This covers the arguments, and the next function adds the state of the call's name. */
uint64_t signature_hash(const request *r);
uint64_t signature_add_state(uint64_t hash, const state_summary *s);

/* `r` is NULL on a rank that has joined; `why` explains a refusal. */
void mismatch_open(mismatch *d, const request *r, const char *why, int rank);
size_t mismatch_merge(void *unused, const void *lower, const void *higher, void *out);
/* Sets the error, and returns its status. */
hvd_status mismatch_explain(const mismatch *d);

#endif
