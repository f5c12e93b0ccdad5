/* Markers are CUDA events, kept for use again. device.h has the rest. */
#ifndef DEVICE_CUDA_MARKER_H
#define DEVICE_CUDA_MARKER_H

void markers_free_spare(void);

#endif
