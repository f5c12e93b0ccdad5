/* A build without NCCL's header. With no version, no communicator is ever created. */
#include "src/base/error.h"
#include "src/device/nccl_comm.h"

#define NOT_BUILT FAIL(HVD_ERR_DEVICE, "built without NCCL")

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
int nccl_version(void) { return 0; }
const char *nccl_why_absent(void) { return "this build of Halved found no nccl.h"; }
bool nccl_reduces(element wide, hvd_op op) { return false; }
hvd_status nccl_comm_create(int ordinal, int events, nccl_comm **out) { return NOT_BUILT; }
hvd_status nccl_make_id(nccl_id *id) { return NOT_BUILT; }
hvd_status nccl_comm_connect(nccl_comm *n, const nccl_meeting *meeting) { return NOT_BUILT; }
void nccl_comm_interrupt(nccl_comm *n) {}
hvd_status nccl_comm_launch(nccl_comm *n, const nccl_task *tasks, int count, int event) { return NOT_BUILT; }
bool nccl_comm_has_passed(nccl_comm *n, int event, hvd_status *failure) { return true; }
void nccl_comm_abort(nccl_comm *n) {}
void nccl_comm_close(nccl_comm *n) {}
// clang-format on
// NOLINTEND(misc-unused-parameters)
