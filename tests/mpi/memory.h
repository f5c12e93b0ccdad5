/* Where the buffers under test live: in host memory, or with -DTEST_DEVICE on a GPU. Nothing else
 * in the suite touches them. A failure here ends the launch. */
#ifndef TESTS_MPI_MEMORY_H
#define TESTS_MPI_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

extern const bool memory_is_device;

/* After hvd_init: picks this rank's GPU. */
void memory_attach(void);

/* Aligned to 256 bytes. */
void *memory_alloc(size_t bytes);
void memory_free(void *buffer);
void memory_upload(void *buffer, const void *host, size_t bytes);
void memory_download(void *host, const void *buffer, size_t bytes);

/* Host memory in every build; free() it. */
void *host_alloc(size_t bytes);

#endif
