#include "step.h"

#include "../common/timing.h"

/* Backward, a layer works out two products for each one of the forward pass. */
#define FORWARD_SHARE (1.0 / 3)

/* `accelerator` is the time at which the work queued so far ends. Only a wait for a gradient delays
 * it, so the time by which this thread oversleeps does not accumulate. */
double play_step(const model *network, reducer *averager, double compute, bool wait_for_all)
{
    double start = now(), accelerator = start, pace = compute / network->work;
    for (int i = network->count - 1; i >= 0; i--) {
        accelerator += (1 - FORWARD_SHARE) * pace * network->tensors[i].work;
        sleep_until(accelerator);
        averager->hand_over(averager, i);
    }
    for (int i = 0, finished = 0; i < network->count; i++) {
        for (int needed = wait_for_all ? network->count : i + 1; finished < needed; finished++)
            if (averager->finish(averager, finished))
                accelerator = now();
        accelerator += FORWARD_SHARE * pace * network->tensors[i].work;
        sleep_until(accelerator);
    }
    return now() - start;
}
