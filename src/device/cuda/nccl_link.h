/* The node link through NCCL.
 *
 * A row's pieces go as one group with a reduce, or a broadcast, rooted at each slice's driver. That
 * is a reduce-scatter or an allgather which, unlike NCCL's own, takes uneven and scattered pieces.
 */
#ifndef DEVICE_CUDA_NCCL_LINK_H
#define DEVICE_CUDA_NCCL_LINK_H

#include "src/device/device.h"

/* As 22803 for 2.28.3; 0 if NCCL was left out of the build, is not installed, or is too old. */
int nccl_version(void);

/* A node's ranks open a link with these, in this order. None of them waits for another rank.
 * Close *out even if creating it fails. */
hvd_status nccl_link_create(const device_setup *setup, node_link **out);
hvd_status nccl_link_share_id(node_link *link, MPI_Request *shared);
hvd_status nccl_link_start(node_link *link);
progress nccl_link_connected(node_link *link);
void nccl_link_abort(node_link *link);
void nccl_link_close(node_link *link);

#endif
