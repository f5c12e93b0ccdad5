/* A call comes after the work on the caller's stream, and after nothing else. */
#include "tests/device/gpu.h"
#include "tests/mpi/tensors.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

static const trial trials[] = {
    {.count = 3}, {.count = 20000}, {.count = 20000, .options.codec = "q4"}};

static void check_node_link(outcome o)
{
    if (getenv("EXPECT_NODE_LINK"))
        CHECK_TEXT(o.stats.node_link, getenv("EXPECT_NODE_LINK"));
}

/* The input arrives long after the call has begun, just behind the output's previous user. */
static hvd_status call_behind_producer(const trial *t, void *input, void *output)
{
    size_t bytes = trial_bytes(t);
    void *saved = memory_alloc(bytes);
    CHECK_CUDA(cudaMemcpy(saved, input, bytes, cudaMemcpyDefault));
    CHECK_CUDA(cudaMemset(input, 0xff, bytes));
    CHECK_CUDA(cudaStreamSynchronize(NULL));

    cudaStream_t stream = t->options.stream;
    if (world_is_last())
        CHECK_CUDA(cudaLaunchHostFunc(stream, dawdle, NULL));
    CHECK_CUDA(cudaMemsetAsync(output, 0xff, bytes, stream));
    CHECK_CUDA(cudaMemcpyAsync(input, saved, bytes, cudaMemcpyDefault, stream));
    hvd_status status = trial_call(t, input, output);
    memory_free(saved);
    return status;
}

CASE(streams, slow_producer)
{
    start("HVD_THRESHOLD=1K"); /* which, unlike HVD_SELECTIVE=0, leaves one node its link */
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    for (size_t i = 0; i < LENGTH(trials); i++) {
        trial t = trials[i];
        check_node_link(trial_run(t)); /* first, or setting up would outlast the producer */
        t.call = call_behind_producer;
        t.seed++;
        trial_run(t);
        t.seed++;
        t.options.stream = stream;
        trial_run(t);
    }
    CHECK_CUDA(cudaStreamDestroy(stream));
}

enum { BLOCKED, RELEASED, GAVE_UP };

static void CUDART_CB block(void *argument)
{
    atomic_int *state = argument;
    for (int waits = 0; waits < 5000 && *state == BLOCKED; waits++)
        pause_for(0.001);
    atomic_compare_exchange_strong(state, &(int){BLOCKED}, GAVE_UP);
}

static hvd_status call_beside_busy_stream(const trial *t, void *input, void *output)
{
    CHECK_CUDA(cudaStreamSynchronize(NULL));
    /* Any use of the default stream waits for a stream of this kind. */
    cudaStream_t busy = new_stream(cudaStreamDefault);
    atomic_int state = BLOCKED;
    CHECK_CUDA(cudaLaunchHostFunc(busy, block, &state));
    hvd_status status = trial_call(t, input, output);
    CHECK_THAT(atomic_exchange(&state, RELEASED) == BLOCKED, "it waited for an unrelated stream");
    CHECK_CUDA(cudaStreamSynchronize(busy));
    CHECK_CUDA(cudaStreamDestroy(busy));
    return status;
}

/* Without a name, a codec of several rounds takes and frees its work memory in each call. */
CASE(streams, unrelated_work_holds_up_no_poll_or_wait)
{
    start("HVD_SELECTIVE=0");
    trial t = {.count = 20000, .options.codec = "qsgd-mn:4"};
    trial_run(t); /* CUDA itself may wait for the whole GPU when it loads a kernel */
    void *buffer = memory_alloc(trial_bytes(&t));
    CHECK_CUDA(cudaMemset(buffer, 0, trial_bytes(&t)));
    CHECK_CUDA(cudaStreamSynchronize(NULL));

    cudaStream_t busy = new_stream(cudaStreamNonBlocking);
    atomic_int state = BLOCKED;
    CHECK_CUDA(cudaLaunchHostFunc(busy, block, &state));
    hvd_handle handle = 0;
    CHECK_OK(hvd_allreduce_async(buffer, buffer, t.count, t.type, t.op,
                                 HVD_OPTIONS(.codec = t.options.codec), &handle));
    for (int done = 0; !done && hvd_poll(handle, &done) == HVD_OK;)
        sched_yield();
    CHECK_OK(hvd_wait(handle));
    CHECK_THAT(atomic_exchange(&state, RELEASED) == BLOCKED, "it waited for an unrelated stream");
    CHECK_CUDA(cudaStreamSynchronize(busy));
    CHECK_CUDA(cudaStreamDestroy(busy));
    memory_free(buffer);
}

CASE(streams, submitting_waits_for_no_stream)
{
    START();
    tensor t = tensor_make(0, 20000, HVD_FLOAT32);
    tensor_submit(&t); /* CUDA itself may wait for the whole GPU when it loads a kernel */
    tensor_finish(&t);
    tensor_fill(&t, 1);
    CHECK_CUDA(cudaStreamSynchronize(NULL));

    atomic_int state = BLOCKED;
    int done = 0;
    t.options.stream = new_stream(cudaStreamNonBlocking);
    CHECK_CUDA(cudaLaunchHostFunc(t.options.stream, block, &state));
    tensor_submit(&t);
    CHECK_OK(hvd_poll_for(t.handle, 0.05, &done));
    CHECK_THAT(!done, "it went ahead of its stream");
    CHECK_THAT(atomic_exchange(&state, RELEASED) == BLOCKED, "it waited for its stream");
    tensor_finish(&t);
    CHECK_CUDA(cudaStreamDestroy(t.options.stream));
    tensor_free(&t);
}

CASE(streams, unrelated_work)
{
    start("HVD_THRESHOLD=1K"); /* which, unlike HVD_SELECTIVE=0, leaves one node its link */
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    for (size_t i = 0; i < LENGTH(trials); i++) {
        trial t = trials[i];
        trial_run(t); /* CUDA itself may wait for the whole GPU when it loads a kernel */
        t.call = call_beside_busy_stream;
        t.options.stream = stream;
        trial_run(t);
    }
    CHECK_CUDA(cudaStreamDestroy(stream));
}
