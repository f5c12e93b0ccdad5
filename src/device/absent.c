/* A build without CUDA. It takes every pointer for host memory, so no device is ever opened. */
#include "src/base/error.h"
#include "src/device/device.h"

#define NOT_BUILT FAIL(HVD_ERR_DEVICE, "this build of Halved has no CUDA support")

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
const char *device_support(void) { return "none"; }
int device_of(const void *pointer) { return HOST_MEMORY; }
int device_list(char (*bus_ids)[BUS_ID], int most) { return 0; }
hvd_status device_launch(const codec *with, const codec_job *job, void *stream) { return NOT_BUILT; }
hvd_status device_allocate(int ordinal, size_t bytes, void **out) { return NOT_BUILT; }
void device_free(int ordinal, void *memory) {}
void device_reclaim(void) {}
hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes) { return NOT_BUILT; }
void *device_callers_context(void) { return NULL; }
void device_restore_context(void *callers) {}
hvd_status device_create(const device_setup *setup, device **out) { return NOT_BUILT; }
progress device_open(device *d, hvd_status *status) { *status = NOT_BUILT; return DONE; }
void device_close(device *d) {}
void device_abandon(device *d) {}
void device_enter(device *d) {}
progress device_connected(device *d) { return DONE; }
hvd_status device_mark(int ordinal, void *stream, void **marker) { return NOT_BUILT; }
bool device_passed(void *marker, hvd_status *failure) { return true; }
void device_unmark(void *marker) {}
device_means device_means_of(device *d) { return (device_means){0}; }
bool device_nccl_reduces(element wide, hvd_op op) { return false; }
// clang-format on
// NOLINTEND(misc-unused-parameters)
