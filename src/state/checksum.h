/* CRC-64/XZ. */
#ifndef STATE_CHECKSUM_H
#define STATE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Extends `so_far`, which is 0 for no bytes. */
uint64_t checksum(uint64_t so_far, const void *data, size_t bytes);

#endif
