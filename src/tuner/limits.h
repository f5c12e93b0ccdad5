/* The sizes that the engine is built with, which are also what the cost model may choose from. */
#ifndef TUNER_LIMITS_H
#define TUNER_LIMITS_H

#include "collectives/cost.h"
#include "src/config/settings.h"
#include "src/topo/pipeline.h"

/* Before any setting narrows them. */
const cost_engine *limits_usual(bool on_gpu);

buffer_sizes limits_sizes(const settings *s, const pipeline *pipe, bool on_gpu);

/* What is left to choose for a call, once the pipeline stands and its memory is taken. */
cost_engine limits_in_force(const settings *s, const pipeline *pipe, bool on_gpu);

/* Lets a GPU's fragments be small enough to need no handshake, if the link is slow and
 * HVD_FRAGMENT is not set. */
void limits_suit_link(cost_engine *e, const cost_level *network);

#endif
