/* MPI's allreduce at its best. A thread reduces the gradients bucket by bucket, front layers first.
 * It uses the blocking call, which has the tuned algorithms and needs no one to test it. */
#include "reducer.h"

#include "../common/fail.h"

#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

/* A bucket also ends where a tensor does, once it holds its capacity over this divisor. A front
 * layer then waits for little besides its own gradients. */
enum { MIN_FILL_DIVISOR = 16 };

typedef struct bucket {
    size_t first, end;
    long rounds; /* times that it has been reduced */
} bucket;

typedef struct bucketed {
    reducer base;
    const model *network;
    float *gradients;
    MPI_Comm comm;
    bucket *buckets;
    long count;
    pthread_t thread;

    pthread_mutex_t lock; /* for what follows, and the buckets' rounds */
    pthread_cond_t changed;
    long filled, reduced; /* buckets, over all rounds; they fill from the last to the first */
    bool closing;
} bucketed;

static void cut_buckets(bucketed *self, size_t capacity)
{
    const model *network = self->network;
    self->buckets = allocate(network->parameters / capacity + MAX_TENSORS, sizeof(bucket));
    size_t first = 0;
    for (int i = 0; i < network->count; i++) {
        size_t end = network->tensors[i].first + network->tensors[i].count;
        size_t least = i + 1 < network->count ? capacity / MIN_FILL_DIVISOR : 0;
        while (end - first > least) {
            size_t length = end - first < capacity ? end - first : capacity;
            self->buckets[self->count++] = (bucket){.first = first, .end = first + length};
            first += length;
        }
    }
}

/* The frontmost bucket that is full on every rank. MPI matches by order, so all must take it. */
static bucket *agree_on_next(bucketed *self, long filled)
{
    MPI_Allreduce(MPI_IN_PLACE, &filled, 1, MPI_LONG, MPI_MIN, self->comm);
    long round = self->reduced / self->count;
    bucket *next = &self->buckets[(round + 1) * self->count - filled];
    while (next->rounds > round)
        next++;
    return next;
}

static void average(const bucketed *self, const bucket *next)
{
    int ranks, count = (int)(next->end - next->first);
    float *values = self->gradients + next->first;
    MPI_Comm_size(self->comm, &ranks);
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, self->comm);
    for (int i = 0; i < count; i++)
        values[i] /= (float)ranks;
}

static void *reduce_buckets(void *argument)
{
    bucketed *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        long filled = self->filled;
        if (filled == self->reduced) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        bucket *next = agree_on_next(self, filled);
        average(self, next);
        pthread_mutex_lock(&self->lock);
        next->rounds++;
        self->reduced++;
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void hand_over(reducer *base, int index)
{
    bucketed *self = (bucketed *)base;
    size_t first = self->network->tensors[index].first;
    pthread_mutex_lock(&self->lock);
    for (long i = self->count - 1 - self->filled % self->count;
         i >= 0 && self->buckets[i].first >= first; i--)
        self->filled++;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static bool finish(reducer *base, int index)
{
    bucketed *self = (bucketed *)base;
    const tensor *needed = &self->network->tensors[index];
    bool waited = false;
    pthread_mutex_lock(&self->lock);
    for (long i = 0; i < self->count && self->buckets[i].first < needed->first + needed->count; i++)
        for (; self->buckets[i].rounds < self->filled / self->count; waited = true)
            pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
    return waited;
}

static void close_bucketed(reducer *base)
{
    bucketed *self = (bucketed *)base;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    MPI_Comm_free(&self->comm);
    free(self->buckets);
    free(self);
}

reducer *mpi_reducer(const model *network, float *gradients, size_t bucket_bytes)
{
    bucketed *self = allocate(1, sizeof *self);
    *self = (bucketed){.base = {hand_over, finish, close_bucketed},
                       .network = network,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
    self->gradients = gradients;
    cut_buckets(self, bucket_bytes / sizeof(float));
    MPI_Comm_dup(MPI_COMM_WORLD, &self->comm);
    if (pthread_create(&self->thread, NULL, reduce_buckets, self) != 0)
        fail("cannot start a thread for MPI's allreduce");
    return &self->base;
}
