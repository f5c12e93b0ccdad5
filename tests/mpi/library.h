/* Starting Halved under chosen settings, so that one launch covers many configurations.
 *
 * Settings are words such as "HVD_DEPTH=1 HVD_CODEC=q4". They go on top of the launch's
 * environment, may differ between ranks, and last until the next start or the end of the case. */
#ifndef TESTS_MPI_LIBRARY_H
#define TESTS_MPI_LIBRARY_H

#include <hvd_codec.h>
#include <hvd_mpi.h>

/* Collective. Shuts Halved down if it is running, then initialises it, which must work. */
__attribute__((format(printf, 1, 2))) void start(const char *settings, ...);
#define START() start("%s", "")

/* The same, where hvd_init may fail. */
hvd_status try_start(const char *settings);
hvd_status try_start_on(MPI_Comm comm, const char *settings);

/* Collective. Shuts Halved down if it is running, and restores the environment. */
void stop(void);

/* Makes stop() leave Halved running on this rank, when its peers are beyond reach. */
void abandon(void);

const char *library_settings(void);

/* Collective. */
int library_nodes(void);

hvd_statistics library_stats(void);
hvd_codec_info library_describe(const char *codec, size_t count);

#endif
