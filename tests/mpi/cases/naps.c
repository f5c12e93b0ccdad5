/* When a waiting rank sleeps. This needs two of netlab's hosts, with a core each, at 2 Gbit/s. */
#include "tests/mpi/tensors.h"

#include <limits.h>
#include <sys/resource.h>

enum { COUNT = 1 << 22, CALLS = 7 };

typedef struct naps {
    long fewest, most; /* in a call */
} naps;

static long naps_so_far(void)
{
    struct rusage used;
    CHECK(getrusage(RUSAGE_THREAD, &used) == 0);
    return used.ru_nvcsw;
}

static naps count_naps(const char *fragment)
{
    start("HVD_LINK=2gbit HVD_DEPTH=4 HVD_FRAGMENT=%s", fragment);
    naps seen = {LONG_MAX, 0};
    tensor t = tensor_make(0, COUNT, HVD_FLOAT32);
    for (int call = 0; call < CALLS; call++) {
        long before = naps_so_far();
        CHECK_OK(tensor_reduce(&t, HVD_MAX));
        long taken = naps_so_far() - before;
        seen.fewest = taken < seen.fewest ? taken : seen.fewest;
        seen.most = taken > seen.most ? taken : seen.most;
    }
    tensor_free(&t);
    return seen;
}

CASE(naps, are_taken_while_the_network_works_by_itself)
{
    CHECK(count_naps("62K").most > 20);
}

CASE(naps, do_not_hold_up_handshakes)
{
    long fewest = count_naps("128K").fewest;
    CHECK_THAT(fewest < 20, "%ld naps", fewest);
}
