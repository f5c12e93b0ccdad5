#include "src/base/setup_thread.h"

#include "src/base/thread.h"

#include <string.h>

static void *run(void *argument)
{
    setup_thread *t = argument;
    error_save(&t->result, t->work(t->argument));
    t->ended = true;
    return NULL;
}

progress setup_thread_run(setup_thread *t, hvd_status (*work)(void *), void *argument,
                          hvd_status *status)
{
    if (!t->running) {
        t->work = work;
        t->argument = argument;
        t->ended = false;
        int error = thread_start(&t->thread, run, t);
        t->running = error == 0;
        if (t->running)
            return MOVED;
        *status = FAIL(HVD_ERR_MEMORY, "no thread to set up the GPU: %s", strerror(error));
        return DONE;
    }
    if (!t->ended)
        return BLOCKED;
    pthread_join(t->thread, NULL);
    t->running = false;
    *status = error_restore(&t->result);
    return DONE;
}

bool setup_thread_abandon(setup_thread *t)
{
    bool was_running = t->running;
    if (was_running)
        pthread_detach(t->thread);
    t->running = false;
    return was_running;
}
