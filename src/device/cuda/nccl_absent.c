/* A build with CUDA but without NCCL's header. With no version, no link is ever opened. */
#include "src/base/error.h"
#include "src/device/cuda/nccl_link.h"

#define NOT_BUILT FAIL(HVD_ERR_DEVICE, "built without NCCL")

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
int nccl_version(void) { return 0; }
hvd_status nccl_link_create(const device_setup *setup, node_link **out) { return NOT_BUILT; }
hvd_status nccl_link_share_id(node_link *link, MPI_Request *shared) { return NOT_BUILT; }
hvd_status nccl_link_start(node_link *link) { return NOT_BUILT; }
progress nccl_link_connected(node_link *link) { return DONE; }
void nccl_link_abort(node_link *link) {}
void nccl_link_close(node_link *link) {}
bool device_nccl_reduces(element wide, hvd_op op) { return false; }
// clang-format on
// NOLINTEND(misc-unused-parameters)
