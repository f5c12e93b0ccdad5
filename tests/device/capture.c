/* A program may capture a CUDA graph while calls are in flight, though not the calls themselves. */
#include "tests/device/gpu.h"
#include "tests/mpi/tensors.h"

static cudaStream_t begin_capture(void)
{
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

static void end_capture(cudaStream_t stream)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    CHECK_CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    CHECK_THAT(mode == cudaStreamCaptureModeGlobal, "the thread's capture mode has changed");
    cudaGraph_t graph = NULL;
    CHECK_CUDA(cudaStreamEndCapture(stream, &graph));
    if (graph)
        CHECK_CUDA(cudaGraphDestroy(graph));
    CHECK_CUDA(cudaStreamDestroy(stream));
}

/* These are the first calls, and one keeps state, so they allocate too. */
CASE(capture, beside_calls)
{
    start("HVD_SELECTIVE=0");
    tensor exact = tensor_make(0, 20000, HVD_FLOAT32), coded = tensor_make(1, 20000, HVD_FLOAT32);
    coded.options.codec = "bf16,feedback=1";
    CHECK_CUDA(cudaStreamSynchronize(NULL));

    cudaStream_t captured = begin_capture();
    tensor_submit(&exact);
    tensor_submit(&coded);
    pause_for(0.05); /* for a progress thread */
    CHECK_OK(hvd_wait(exact.handle));
    CHECK_OK(hvd_wait(coded.handle));
    CHECK_OK(hvd_state_mark(NULL));
    CHECK_OK(hvd_state_drop(NULL));
    end_capture(captured);

    tensor_check(&exact, EVERY_RANK);
    tensor_free(&exact);
    tensor_free(&coded);
}

CASE(capture, of_a_call_is_refused)
{
    START();
    tensor t = tensor_make(0, 3000, HVD_FLOAT32);
    CHECK_CUDA(cudaStreamSynchronize(NULL));
    t.options.stream = begin_capture();
    CHECK_STATUS(tensor_reduce(&t, HVD_SUM), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "being captured");
    end_capture(t.options.stream);
    tensor_free(&t);
    check_usable();
}
