#include "src/net/library.h"

#include "src/net/native.h"

#include <dlfcn.h>
#include <stdio.h>

bool net_is_started(void)
{
    int started = 0;
    PMPI_Initialized(&started);
    return started;
}

bool net_is_finalized(void)
{
    int finalized = 0;
    PMPI_Finalized(&finalized);
    return finalized;
}

hvd_status net_start(bool wants_threads)
{
    int provided = 0;
    return mpi_checked(PMPI_Init_thread(
        NULL, NULL, wants_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided));
}

hvd_status net_finalize(void)
{
    return mpi_checked(PMPI_Finalize());
}

static int run_callback(MPI_Comm self, int key, void *callback, void *unused)
{
    (void)self, (void)key, (void)unused;
    ((void (*)(void))callback)();
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
hvd_status net_at_finalize(void (*callback)(void))
{
    int key = 0;
    TRY_MPI(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, run_callback, &key, NULL));
    TRY_MPI(PMPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)callback));
    return mpi_checked(PMPI_Comm_free_keyval(&key));
}

net_comm net_world(void)
{
    return net_comm_of(MPI_COMM_WORLD);
}

bool net_is_world(net_comm comm)
{
    return mpi_comm_of(comm) == MPI_COMM_WORLD;
}

hvd_status net_comm_at(const void *address, net_comm *out)
{
    MPI_Comm comm = *(const MPI_Comm *)address;
    TRY(mpi_check_intracommunicator(comm));
    *out = net_comm_of(comm);
    return HVD_OK;
}

static int thread_level(void)
{
    int level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&level);
    return level;
}

bool net_is_thread_safe(void)
{
    return thread_level() == MPI_THREAD_MULTIPLE;
}

bool net_allows_this_thread(void)
{
    int is_main = 1;
    if (thread_level() < MPI_THREAD_SERIALIZED)
        PMPI_Is_thread_main(&is_main);
    return is_main;
}

bool net_is_cuda_aware(void)
{
    int (*query)(void) = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && query() == 1;
}

void net_host_name(char name[NET_TEXT])
{
    char whole[MPI_MAX_PROCESSOR_NAME] = "";
    int length = 0;
    PMPI_Get_processor_name(whole, &length);
    snprintf(name, NET_TEXT, "%.*s", NET_TEXT - 1, whole);
}

void net_version(char text[NET_TEXT])
{
    char whole[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    PMPI_Get_library_version(whole, &length);
    snprintf(text, NET_TEXT, "%.*s", (int)strcspn(whole, ",\n"), whole);
    for (char *tab = NULL; (tab = strchr(text, '\t'));)
        *tab = ' ';
}
