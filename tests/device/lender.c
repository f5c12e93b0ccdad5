/* Memory from a framework's allocator. A lender stays for the life of the process, so these cases
 * need a launch of their own. */
#include "src/api/internal.h"
#include "tests/device/gpu.h"
#include "tests/mpi/tensors.h"

enum { MAX_LOANS = 64, COUNT = 1 << 16 };

static struct {
    void *memory, *stream;
    size_t bytes;
} loans[MAX_LOANS];
static bool is_full;

static size_t bytes_lent(void)
{
    size_t total = 0;
    for (int i = 0; i < MAX_LOANS; i++)
        total += loans[i].bytes;
    return total;
}

/* As a caching allocator's, its memory is still in use by earlier work on the stream. */
static void *take_used_memory(size_t bytes, void *stream)
{
    void *memory = NULL;
    CHECK_CUDA(cudaMallocAsync(&memory, bytes, stream));
    CHECK_CUDA(cudaLaunchHostFunc(stream, dawdle, NULL));
    CHECK_CUDA(cudaMemsetAsync(memory, 0xff, bytes < 1 << 20 ? bytes : 1 << 20, stream));
    return memory;
}

static void lend(int ordinal, size_t bytes, void *stream, void **memory)
{
    (void)ordinal;
    CHECK_STATUS(hvd_state_drop(NULL), HVD_ERR_STATE); /* as a finalizer might try */
    for (int i = 0; i < MAX_LOANS && !is_full && !*memory; i++) {
        if (!loans[i].memory) {
            loans[i].stream = stream;
            loans[i].bytes = bytes;
            *memory = loans[i].memory = take_used_memory(bytes, stream);
        }
    }
}

static void take_back(void *memory, int *is_foreign)
{
    *is_foreign = 1;
    for (int i = 0; i < MAX_LOANS; i++) {
        if (loans[i].memory == memory) {
            CHECK_CUDA(cudaFreeAsync(memory, loans[i].stream));
            loans[i].memory = NULL;
            loans[i].bytes = 0;
            *is_foreign = 0;
        }
    }
}

static void start_borrowing(void)
{
    hvd_internal_lend_gpu_memory(lend, take_back);
    start("HVD_SELECTIVE=0 HVD_NODE_MAP=rank HVD_CUDA_AWARE=off"); /* which cannot share a pool */
}

/* bf16 holds a tensor's small integers exactly, so only a dirty residual could change their sum. */
static tensor with_feedback(void)
{
    tensor t = tensor_make(0, COUNT, HVD_FLOAT32);
    t.options.codec = "bf16,feedback=1";
    return t;
}

CASE(lender, gives_scratch_and_state)
{
    start_borrowing();
    tensor t = with_feedback();
    for (uint64_t step = 0; step < 2; step++) {
        tensor_fill(&t, step);
        tensor_submit(&t);
        tensor_finish(&t);
        CHECK_OK(hvd_state_mark(NULL));
    }
    hvd_statistics s = HVD_STATISTICS_INIT;
    CHECK_OK(hvd_stats(&s));
    CHECK(s.state_bytes >= 2 * sizeof(float) * COUNT);
    CHECK(bytes_lent() == s.device_bytes + s.state_bytes);
    tensor_free(&t);
    stop();
    CHECK(bytes_lent() == 0);
}

/* New state is cleared on the lender's stream, and a call that went ahead would lose its residual.
 */
CASE(lender, state_is_written_after_its_stream)
{
    start_borrowing();
    trial_run((trial){.count = 1000});
    tensor t = tensor_make(0, 1000, HVD_FLOAT32);
    t.options.codec = "q2";
    CHECK_OK(tensor_reduce(&t, HVD_SUM));
    CHECK(tensor_stats(&t).residual_norm > 0);
    tensor_free(&t);
}

CASE(lender, runs_out_on_one_rank)
{
    start_borrowing();
    tensor t = with_feedback();
    for (int has_scratch = 0; has_scratch < 2; has_scratch++) {
        t.options.codec = has_scratch ? "bf16,feedback=1" : "none";
        is_full = world_is_last();
        CHECK_STATUS(tensor_reduce(&t, HVD_SUM), HVD_ERR_DEVICE);
        CHECK_CONTAINS(hvd_last_error(), "out of memory");
        is_full = false;
        CHECK_OK(tensor_reduce(&t, HVD_SUM));
        tensor_check(&t, EVERY_RANK);
        tensor_fill(&t, 1);
    }
    tensor_free(&t);
}

static void *make_room(size_t count, void *loan)
{
    void **stream_then_memory = loan;
    return *stream_then_memory = take_used_memory(count * sizeof(int), *stream_then_memory);
}

CASE(lender, room_is_written_after_its_stream)
{
    start_borrowing();
    int gpu = 0, gathered[MAX_RANKS];
    void *stream = NULL, *input = memory_alloc(sizeof(int));
    memory_upload(input, &world.rank, sizeof(int));
    CHECK_CUDA(cudaGetDevice(&gpu));
    CHECK_OK(hvd_internal_memory_stream(gpu, &stream));
    void *output = stream;
    CHECK_OK(hvd_allgather(input, 1, HVD_INT32,
                           &(hvd_room){.allocate = make_room, .argument = &output}, NULL));
    CHECK_CUDA(cudaStreamSynchronize(stream));
    memory_download(gathered, output, (size_t)world.size * sizeof(int));
    for (int rank = 0; rank < world.size; rank++)
        CHECK(gathered[rank] == rank);
    CHECK_CUDA(cudaFreeAsync(output, stream));
    memory_free(input);
}
