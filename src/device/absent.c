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
hvd_status device_bus_id(int ordinal, char bus_id[BUS_ID]) { return NOT_BUILT; }
hvd_status device_select(int ordinal) { return NOT_BUILT; }
void *device_callers_context(void) { return NULL; }
void device_restore_context(void *callers) {}
hvd_status device_launch(const codec *with, const codec_job *job, void *stream) { return NOT_BUILT; }
hvd_status device_allocate(int ordinal, size_t bytes, void **out) { return NOT_BUILT; }
void device_free(int ordinal, void *memory) {}
hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes) { return NOT_BUILT; }
void device_reclaim(void) {}
hvd_status device_mark(int ordinal, void *stream, void **marker) { return NOT_BUILT; }
bool device_passed(void *marker, hvd_status *failure) { return true; }
void device_unmark(void *marker) {}
hvd_status device_open(device *d, const device_config *config) { return NOT_BUILT; }
void device_close(device *d) {}
void device_free_spare_markers(void) {}
// clang-format on
// NOLINTEND(misc-unused-parameters)
