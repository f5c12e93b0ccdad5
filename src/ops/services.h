/* The parts of a communicator that its operations use. The communicator owns them all. */
#ifndef OPS_SERVICES_H
#define OPS_SERVICES_H

#include "src/config/settings.h"
#include "src/engine/transports.h"
#include "src/state/names.h"
#include "src/tuner/tuner.h"

typedef struct services {
    const settings *settings;
    const layout *layout; /* the real nodes, even where the pipeline has a node for each rank */
    const pipeline *pipeline;
    tuner *tuner;
    transports *transports;
    names *names;
    hvd_statistics *statistics;
    hvd_status *failure; /* the final error, once there has been one */
} services;

#endif
