/* The statuses, element types and operations of hvd.h, which codecs share. */
#ifndef HVD_TYPES_H
#define HVD_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define HVD_CODEC_NAME_SIZE 96 /* room for any codec's name and parameters */

#define HVD_API __attribute__((visibility("default")))

/* After TIMEOUT, TRANSPORT or DEVICE in the middle of a call, its output is undefined, MPI may
 * still hold its buffers, and later calls give HVD_ERR_STATE. Every other error of a collective
 * call is returned on all ranks, and leaves the buffers untouched and the library usable. Only a
 * rank that cannot tell whom to tell, as with a process set that it is not in, fails alone; and so
 * does one that cannot submit an asynchronous call.
 * MEMORY is final too on a rank that has joined, since it has no call of its own to refuse. */
typedef enum hvd_status {
    HVD_OK = 0,
    HVD_ERR_ARGUMENT = 1,  /* an argument or setting was refused, on this rank or another */
    HVD_ERR_STATE = 2,     /* not now: before hvd_init, after a final error, a busy state, ... */
    HVD_ERR_MISMATCH = 3,  /* ranks disagree on the call or on a shared setting */
    HVD_ERR_TIMEOUT = 4,   /* nothing moved for HVD_TIMEOUT seconds */
    HVD_ERR_TRANSPORT = 5, /* MPI failed */
    HVD_ERR_MEMORY = 6,    /* an allocation failed */
    HVD_ERR_DEVICE = 7,    /* CUDA or NCCL failed */
    HVD_ERR_FILE = 8       /* a file could not be written or read, or is damaged */
} hvd_status;

typedef enum hvd_type {
    HVD_FLOAT32 = 0,
    HVD_FLOAT64 = 1,
    HVD_FLOAT16 = 2, /* the 16-bit floats are accumulated in float32 */
    HVD_BFLOAT16 = 3,
    HVD_INT8 = 4,
    HVD_INT16 = 5,
    HVD_INT32 = 6,
    HVD_INT64 = 7,
    HVD_UINT8 = 8,
    HVD_UINT16 = 9,
    HVD_UINT32 = 10,
    HVD_UINT64 = 11,
    HVD_BOOL = 12 /* one byte, 0 or 1: sum and max are "or", product and min are "and" */
} hvd_type;

typedef enum hvd_op {
    HVD_SUM = 0,     /* integers wrap */
    HVD_AVERAGE = 1, /* integers cannot overflow, and round toward zero; not for HVD_BOOL */
    HVD_MIN = 2,     /* min and max give NaN where any rank has one */
    HVD_MAX = 3,
    HVD_PRODUCT = 4,
    HVD_ADASUM = 5 /* floats: adds what is orthogonal, and averages what is parallel */
} hvd_op;

#endif
