/* A NCCL communicator, with a stream and some events of its own.
 *
 * It is of the blocking kind, since the other starts a thread for every launch. Such a one waits
 * for other ranks only to connect, which nccl_comm_connect does ahead of any call. */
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

/* As 22803 for 2.28.3; 0 if NCCL was left out of the build, is not installed, or is too old. This
 * loads it. */
int nccl_version(void);
/* Once that has given 0, says why. */
const char *nccl_why_absent(void);
bool nccl_reduces(element wide, hvd_op op);

/* On the current GPU, which is `ordinal`. Close *out even if this fails. */
hvd_status nccl_comm_create(int ordinal, int events, nccl_comm **out);
/* One rank makes the id, and all connect with it. */
hvd_status nccl_make_id(nccl_id *id);

typedef struct nccl_meeting {
    nccl_id id;
    int rank, size;
    void *scratch; /* on the GPU, for trial calls */
    size_t
        allreduce_bytes; /* the largest that will be launched, or 0 for none; it fits `scratch` */
} nccl_meeting;

/* Collective and blocking. */
hvd_status nccl_comm_connect(nccl_comm *n, const nccl_meeting *meeting);
/* From another thread: has that give up, if it can. */
void nccl_comm_interrupt(nccl_comm *n);

/* Queues the tasks as one group, and the event behind them. */
hvd_status nccl_comm_launch(nccl_comm *n, const nccl_task *tasks, int count, int event);
bool nccl_comm_has_passed(nccl_comm *n, int event, hvd_status *failure);

/* Stops its kernels, which might otherwise wait for ever. */
void nccl_comm_abort(nccl_comm *n);
void nccl_comm_close(nccl_comm *n);

#endif
