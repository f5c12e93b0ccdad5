/* A launch names the path that it means to test, in EXPECT_NODE_LINK and EXPECT_ROUTE. Without this
 * check, a library that quietly fell back to another path would pass. */
#include "tests/device/gpu.h"
#include "tests/mpi/tensors.h"

#include <stdlib.h>
#include <string.h>

CASE(path, as_launched)
{
    const char *node_link = getenv("EXPECT_NODE_LINK"), *route = getenv("EXPECT_ROUTE");
    CHECK_THAT(node_link || route, "the launch names no path");
    START();
    outcome o = trial_run((trial){.count = 100000});
    if (node_link)
        CHECK_TEXT(o.stats.node_link, node_link);
    if (route)
        CHECK_TEXT(o.stats.route, route);
}

/* Asynchronous calls never go by NCCL or a CUDA-aware MPI unasked, even where blocking calls do. */
CASE(asynchronous_path, takes_no_turn)
{
    const char *node_link = getenv("EXPECT_ASYNC_LINK");
    START();
    trial_run((trial){.count = 100000});
    for (size_t count = 100; count <= 100000; count *= 1000) {
        tensor t = tensor_make(0, count, HVD_FLOAT32);
        tensor_submit(&t);
        tensor_finish(&t);
        hvd_statistics s = tensor_stats(&t);
        CHECK_TEXT(s.node_link, node_link ? node_link : "none");
        CHECK(strcmp(s.route, "cuda-aware") != 0);
        tensor_free(&t);
    }
}

CASE(fragments, need_no_handshake_on_a_slow_link)
{
    const trial large = {.count = 1 << 19};
    start("HVD_LINK=100mbit");
    CHECK(trial_run(large).stats.fragment_bytes < 64 << 10);
    start("HVD_LINK=100gbit");
    CHECK(trial_run(large).stats.fragment_bytes > 64 << 10);
}
