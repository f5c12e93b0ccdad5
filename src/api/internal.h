/* What the Python package calls beyond hvd.h. It ships with its own copy of the library, so these
 * are no part of the interface, and may change. */
#ifndef API_INTERNAL_H
#define API_INTERNAL_H

#include <hvd.h>

/* hvd_init_comm, on the MPI_Comm at this address. Its type differs from MPI to MPI. */
HVD_API hvd_status hvd_internal_init_comm(const void *comm);

/* hvd_add_process_set for the members alone, as PyTorch makes its groups. They alone remove it, and
 * its number may differ between them. */
HVD_API hvd_status hvd_internal_add_private_set(const int *ranks, int count, hvd_process_set *set);

/* Leaves hvd_shutdown to the end of this process, for a language that cannot see its exit status.
 * It happens in the caller's MPI_Finalize, or if hvd_init started MPI, in an exit with status 0.
 * Another status waits for no rank, so that the launcher ends the job. Call it as late as possible:
 * exit handlers that come later, such as CUDA's, run earlier. */
HVD_API hvd_status hvd_internal_shutdown_at_exit(void);

/* Sets *can to whether a collective other than the allreduce can use this codec. */
HVD_API hvd_status hvd_internal_codec_transfers(const char *text, int *can);

typedef struct hvd_internal_network {
    int nodes;
    double share;       /* of a call's data, that this rank takes across it */
    double bandwidth;   /* in bytes a second */
    const char *origin; /* of that figure: "measured", "stated" or "assumed" */
} hvd_internal_network;

/* The network between the nodes of the process set in `options`. */
HVD_API hvd_status hvd_internal_network_of(const hvd_options *options, hvd_internal_network *out);

/* Lossy calls follow a measurement, so a job repeats another's bytes only with that one's profile.
 * The first gives the measured one as text, which is empty if nothing was measured. The second is
 * collective, and replaces it with such a text, unless that is of quite another cluster. */
HVD_API hvd_status hvd_internal_profile_export(char *text, size_t size, const hvd_options *options);
HVD_API hvd_status hvd_internal_profile_resume(const char *text, const hvd_options *options);

/* An hvd_room's allocator, for a language whose callbacks can be cut short. The argument is a
 * function void (void **memory), and unless that sets *memory this gives NULL. */
HVD_API void *hvd_internal_allocate(size_t count, void *argument);

/* Whether this build of the library takes GPU buffers. Needs no hvd_init. */
HVD_API int hvd_internal_cuda_built(void);

/* Has the library take a GPU's memory from a framework's allocator, on any thread. `allocate` sets
 * *memory, for use on the stream, and `take_back` sets *is_foreign if the memory is not its own.
 * Both start as zero. With NULLs, neither is called again. */
HVD_API void hvd_internal_lend_gpu_memory(void (*allocate)(int ordinal, size_t bytes, void *stream,
                                                           void **memory),
                                          void (*take_back)(void *memory, int *is_foreign));

/* That stream, which lasts once memory is lent. The library waits for its work before it writes to
 * what an hvd_room's allocator has given. */
HVD_API hvd_status hvd_internal_memory_stream(int ordinal, void **stream);

#endif
