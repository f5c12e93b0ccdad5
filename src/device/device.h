/* What the rest of the library asks of GPUs. cuda/ answers, or absent.c in a build without CUDA. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include <hvd.h>

enum { HOST_MEMORY = -1, BUS_ID = 16 };

/* For reports: "CUDA 13.0, NCCL 2.28", or "none". */
const char *device_support(void);

/* The GPU that holds `pointer`, or HOST_MEMORY. Never starts CUDA. */
int device_of(const void *pointer);

/* The PCI bus ids of the first `most` GPUs; returns how many it wrote. Starts CUDA. */
int device_list(char (*bus_ids)[BUS_ID], int most);

#endif
