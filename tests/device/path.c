/* A launch names the path that it means to test, in EXPECT_NODE_LINK and EXPECT_ROUTE. Without this
 * check, a library that quietly fell back to another path would pass. */
#include "tests/device/gpu.h"

#include <stdlib.h>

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
