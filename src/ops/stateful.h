/* Gives a call the state that its name keeps: a residual, a momentum, and a codec's own memory. */
#ifndef OPS_STATEFUL_H
#define OPS_STATEFUL_H

#include "src/engine/call.h"
#include "src/ops/request.h"
#include "src/state/names.h"

/* What a codec's rounds may know of a call before it has buffers. */
codec_call stateful_describe(const request *r, const pipeline *pipe);

/* Before the ranks agree: takes all the memory that the call needs, and changes no state. */
hvd_status stateful_prepare(named *n, const request *r, call *made);

/* After they have: hands the state to the call, and counts the use. */
void stateful_begin(names *all, named *n, const request *r, call *made);

#endif
