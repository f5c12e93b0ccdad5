/* A build without CUDA. Calls on GPU buffers are refused, so no device is ever opened. */
#include "src/base/error.h"
#include "src/device/device.h"

#define NOT_BUILT device_check_built()

hvd_status device_check_built(void)
{
    return FAIL(HVD_ERR_DEVICE, "the buffers are on a GPU, but this build of Halved has no CUDA "
                                "support; install it again with nvcc on PATH, and CUDA=1");
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
const char *device_support(void) { return "none"; }
int device_list(char (*bus_ids)[BUS_ID], int most) { return 0; }
hvd_status device_bus_id(int ordinal, char bus_id[BUS_ID]) { return NOT_BUILT; }
hvd_status device_enter(int ordinal, device_visit *visit) { return NOT_BUILT; }
void device_leave(const device_visit *visit) {}
void device_hold(void) {}
void device_let_go(void) {}
hvd_status device_launch(const codec *with, const codec_job *job, void *stream) { return NOT_BUILT; }
hvd_status device_memory_stream(int ordinal, void **stream) { return NOT_BUILT; }
bool device_memory_is_settled(int ordinal, hvd_status *failure) { return true; }
hvd_status device_allocate(int ordinal, size_t bytes, void **out) { return NOT_BUILT; }
void device_free(int ordinal, void *memory) {}
hvd_status device_copy(int ordinal, void *to, const void *from, size_t bytes) { return NOT_BUILT; }
void device_borrow_from(const device_lender *given) {}
void *device_make_export(size_t bytes, device_export *made) { return NULL; }
void *device_import(const device_export *theirs, int importer) { return NULL; }
void device_drop_import(void *memory) {}
void device_drop_export(void *memory) {}
hvd_status device_mark(int ordinal, void *stream, void **marker) { return NOT_BUILT; }
bool device_passed(void *marker, hvd_status *failure) { return true; }
void device_unmark(void *marker) {}
hvd_status device_open(device *d, const device_config *config) { return NOT_BUILT; }
void device_close(device *d) {}
// clang-format on
// NOLINTEND(misc-unused-parameters)
