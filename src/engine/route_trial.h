/* Times the two routes that a GPU's messages can take. An MPI that takes device memory may reach
 * the network straight from there, or may copy far more slowly than we do, and does not say which.
 */
#ifndef ENGINE_ROUTE_TRIAL_H
#define ENGINE_ROUTE_TRIAL_H

#include "src/base/progress.h"
#include "src/engine/workspace.h"
#include "src/net/mailbox.h"

typedef enum gpu_route { ROUTE_STAGED, ROUTE_CUDA_AWARE, GPU_ROUTES } gpu_route;

/* Starts zeroed. */
typedef struct route_trial {
    double seconds[GPU_ROUTES]; /* of each one's fastest round; 0 on a rank that takes no part */
    int round;
    enum { ROUND_TO_START, ROUND_COPYING, ROUND_SENDING } stage;
    double began, copy_seconds;
    net_request requests[MAILBOX_BUFFERS];
} route_trial;

/* Collective, and never blocks. Nothing else may use the workspace until it is DONE. */
progress route_trial_progress(route_trial *t, net_comm comm, const pipeline *p, const workspace *w,
                              hvd_status *failure);

#endif
