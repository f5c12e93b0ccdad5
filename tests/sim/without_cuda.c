/* Gives a GPU's memory to a build without CUDA, and prints what that says. Touching the memory
 * would be a segfault. */
#include <cuda_runtime_api.h>
#include <hvd.h>
#include <stdbool.h>
#include <stdio.h>

int main(void)
{
    void *on_gpu = NULL;
    float on_host = 1;
    if (hvd_init() != HVD_OK || cudaMalloc(&on_gpu, sizeof(float)) != cudaSuccess)
        return 1;
    hvd_status refused = hvd_allreduce(on_gpu, on_gpu, 1, HVD_FLOAT32, HVD_SUM, NULL);
    puts(hvd_last_error());
    hvd_status next = hvd_allreduce(&on_host, &on_host, 1, HVD_FLOAT32, HVD_SUM, NULL);
    bool is_right = refused == HVD_ERR_DEVICE && next == HVD_OK && on_host == (float)hvd_size();
    return hvd_shutdown() != HVD_OK || !is_right;
}
