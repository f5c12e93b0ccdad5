/* A non-blocking NCCL communicator, with a stream and some events of its own. */
#ifndef DEVICE_NCCL_COMM_H
#define DEVICE_NCCL_COMM_H

#include "compress/kernel.h"

typedef struct nccl_comm nccl_comm;

/* What the ranks of a new communicator find one another by. */
typedef struct nccl_id {
    char bytes[128];
} nccl_id;

typedef struct nccl_task {
    enum nccl_task_kind { NCCL_TASK_REDUCE, NCCL_TASK_ALLREDUCE, NCCL_TASK_BROADCAST } kind;
    const void *from;
    void *to;
    size_t count;
    element type;
    hvd_op op;
    int root;
} nccl_task;

/* As 22803 for 2.28.3; 0 if NCCL was left out of the build, is not installed, or is too old. */
int nccl_version(void);
bool nccl_reduces(element wide, hvd_op op);

/* On the current GPU. Close *out even if this fails. */
hvd_status nccl_comm_create(int events, nccl_comm **out);
/* One rank makes the id, and all start with it. */
hvd_status nccl_make_id(nccl_id *id);
hvd_status nccl_comm_start(nccl_comm *n, const nccl_id *id, int rank, int size);
/* Whether NCCL has finished connecting, and queueing the latest launch. Nothing else may be asked
 * of it until then. */
bool nccl_comm_is_ready(nccl_comm *n, hvd_status *failure);

/* Queues the tasks as one group. */
hvd_status nccl_comm_launch(nccl_comm *n, const nccl_task *tasks, int count);
hvd_status nccl_comm_record(nccl_comm *n, int event);
bool nccl_comm_has_passed(nccl_comm *n, int event, hvd_status *failure);

/* Stops its kernels, which might otherwise wait for ever. */
void nccl_comm_abort(nccl_comm *n);
void nccl_comm_close(nccl_comm *n);

#endif
