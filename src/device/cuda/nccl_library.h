/* NCCL's functions, from the copy that the program has loaded or else the one installed. */
#ifndef DEVICE_CUDA_NCCL_LIBRARY_H
#define DEVICE_CUDA_NCCL_LIBRARY_H

#include <nccl.h>

// clang-format off
#define NCCL_FUNCTIONS(X) \
    X(GetVersion) X(GetErrorString) X(GetLastError) \
    X(GetUniqueId) X(CommInitRank) X(CommGetAsyncError) \
    X(CommAbort) X(CommDestroy) \
    X(GroupStart) X(GroupEnd) X(Reduce) X(AllReduce) X(Broadcast)
// clang-format on

typedef struct nccl_library {
    int version;
#define NCCL_FIELD(name) __typeof__(nccl##name) *(name);
    NCCL_FUNCTIONS(NCCL_FIELD)
} nccl_library;

/* NULL if there is none, or it is too old. */
const nccl_library *nccl_load(void);

#endif
