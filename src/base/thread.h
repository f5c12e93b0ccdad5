/* The library's own threads. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>

/* As pthread_create, with all signals blocked: the program's signals are for its own threads. */
static inline int thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return error;
}

/* Each of them that calls MPI first gives itself a name that starts so. */
static inline bool thread_is_halveds(void)
{
    static _Thread_local char name[16];
    if (!*name)
        prctl(PR_GET_NAME, name);
    return strncmp(name, "hvd ", 4) == 0;
}

#endif
