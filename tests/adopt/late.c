/* Rank 1 is late twice: for rank 0's receive, and for a non-blocking sum with rank 2. */
#include <mpi.h>
#include <unistd.h>

enum { COUNT = 1 << 15, LATE_MICROSECONDS = 400000 };

int main(void)
{
    static float values[COUNT];
    int rank = 0;
    MPI_Comm pair;
    MPI_Request sum;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &pair);
    if (rank == 1) {
        usleep(LATE_MICROSECONDS);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_FLOAT, MPI_SUM, pair, &sum);
        MPI_Wait(&sum, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&pair);
    return MPI_Finalize();
}
