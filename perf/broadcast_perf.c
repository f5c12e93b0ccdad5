/* Times and checks hvd_broadcast. */
#include "allreduce/bench.h"

int main(int argc, char **argv)
{
    collective_names names = {"broadcast_perf", "hvd_broadcast", "MPI_Bcast"};
    return bench_main(argc, argv, BROADCAST, names);
}
