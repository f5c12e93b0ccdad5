/* The MPI library as a whole: starting and finalizing it, and what it allows this process. */
#ifndef NET_LIBRARY_H
#define NET_LIBRARY_H

#include "src/net/net.h"

enum { NET_TEXT = 256 };

bool net_is_started(void);
bool net_is_finalized(void);

/* Both may block for as long as another rank stays away. */
hvd_status net_start(bool wants_threads);
hvd_status net_finalize(void);
/* Calls `callback` as MPI_Finalize begins, while MPI still works. Later callbacks run earlier. */
hvd_status net_at_finalize(void (*callback)(void));

net_comm net_world(void);
bool net_is_world(net_comm comm);
/* The program's MPI_Comm at this address. Refuses MPI_COMM_NULL and intercommunicators. */
hvd_status net_comm_at(const void *address, net_comm *out);

/* Whether several threads may be inside MPI at once. */
bool net_is_thread_safe(void);
/* False for all but the main thread, if MPI was started for that one alone. */
bool net_allows_this_thread(void);
/* Whether MPI says that it takes buffers in GPU memory. */
bool net_is_cuda_aware(void);

void net_host_name(char name[NET_TEXT]);
/* The MPI's name and version, on one line. */
void net_version(char text[NET_TEXT]);

#endif
