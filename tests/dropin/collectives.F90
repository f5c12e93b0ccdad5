! Each collective that Halved may take, with one thread, beside MPI's own result from the PMPI_ name.
program collectives
#if defined(USE_MPI_F08)
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
#elif defined(USE_MPI)
  use mpi
  implicit none
  integer :: request
#else
  implicit none
  include 'mpif.h'
  integer :: request
#endif
  integer, parameter :: n = 9001, room = 6 * n
  complex(kind(1d0)), asynchronous :: input(room), ours(room), mpis(room)
  integer :: rank, ranks, counts(2), leaving(2), offsets(2), error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  if (ranks /= 2) error stop 2
  counts = [n, n + 1000]
  offsets = [3 * n, 5]
  call refill()

#define Z MPI_DOUBLE_COMPLEX
#define W MPI_COMM_WORLD
  call MPI_Reduce(input, ours, n, Z, MPI_SUM, 1, W, error)
  call PMPI_Reduce(input, mpis, n, Z, MPI_SUM, 1, W, error)
  call compare(room, 'reduce')
  if (rank == 0) then
    call MPI_Reduce(MPI_IN_PLACE, ours, n, Z, MPI_SUM, 0, W, error)
  else
    call MPI_Reduce(input, ours, n, Z, MPI_SUM, 0, W, error)
  end if
  call PMPI_Reduce(input, mpis, n, Z, MPI_SUM, 0, W, error)
  call compare(room, 'reduce, in place')
  call MPI_Ireduce(input, ours, n, Z, MPI_SUM, 1, W, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call PMPI_Reduce(input, mpis, n, Z, MPI_SUM, 1, W, error)
  call compare(room, 'ireduce')

  call MPI_Reduce_scatter(input, ours, counts, Z, MPI_SUM, W, error)
  call PMPI_Reduce_scatter(input, mpis, counts, Z, MPI_SUM, W, error)
  call compare(room, 'reduce_scatter')
  call MPI_Ireduce_scatter(MPI_IN_PLACE, ours, counts, Z, MPI_SUM, W, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call PMPI_Reduce_scatter(input, mpis, counts, Z, MPI_SUM, W, error)
  call compare(counts(rank + 1), 'ireduce_scatter, in place')
  call MPI_Reduce_scatter_block(input, ours, n, Z, MPI_SUM, W, error)
  call PMPI_Reduce_scatter_block(input, mpis, n, Z, MPI_SUM, W, error)
  call compare(room, 'reduce_scatter_block')
  call MPI_Reduce_scatter_block(MPI_IN_PLACE, ours, n, Z, MPI_SUM, W, error)
  call PMPI_Reduce_scatter_block(input, mpis, n, Z, MPI_SUM, W, error)
  call compare(n, 'reduce_scatter_block, in place')

  ! The second of these is MPI's, since a barrier comes before its wait.
  call MPI_Iallreduce(input, ours, n, Z, MPI_SUM, W, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Iallreduce(input, mpis, n, Z, MPI_SUM, W, request, error)
  call MPI_Barrier(W, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call compare(room, 'iallreduce')

  call MPI_Alltoall(input, n, Z, ours, n, Z, W, error)
  call PMPI_Alltoall(input, n, Z, mpis, n, Z, W, error)
  call compare(room, 'alltoall')
  call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ours, n, Z, W, error)
  call PMPI_Alltoall(input, n, Z, mpis, n, Z, W, error)
  call compare(room, 'alltoall, in place')
  leaving = counts(rank + 1)
  call MPI_Alltoallv(input, leaving, offsets, Z, ours, counts, offsets, Z, W, error)
  call PMPI_Alltoallv(input, leaving, offsets, Z, mpis, counts, offsets, Z, W, error)
  call compare(room, 'alltoallv')
  leaving = n + 500 * ([0, 1] + rank)
  call MPI_Alltoallv(MPI_IN_PLACE, leaving, offsets, Z, ours, leaving, offsets, Z, W, error)
  call PMPI_Alltoallv(input, leaving, offsets, Z, mpis, leaving, offsets, Z, W, error)
  call compare(room, 'alltoallv, in place')

  call MPI_Allgather(input, n, Z, ours, n, Z, W, error)
  call PMPI_Allgather(input, n, Z, mpis, n, Z, W, error)
  call compare(room, 'allgather')
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ours, n, Z, W, error)
  call PMPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, mpis, n, Z, W, error)
  call compare(room, 'allgather, in place')
  call MPI_Allgatherv(input, counts(rank + 1), Z, ours, counts, offsets, Z, W, error)
  call PMPI_Allgatherv(input, counts(rank + 1), Z, mpis, counts, offsets, Z, W, error)
  call compare(room, 'allgatherv')
  call MPI_Allgatherv(MPI_IN_PLACE, 0, Z, ours, counts, offsets, Z, W, error)
  call PMPI_Allgatherv(MPI_IN_PLACE, 0, Z, mpis, counts, offsets, Z, W, error)
  call compare(room, 'allgatherv, in place')

  call MPI_Bcast(ours, n, Z, 1, W, error)
  call PMPI_Bcast(mpis, n, Z, 1, W, error)
  call compare(room, 'bcast')
  call MPI_Finalize(error)

contains

  subroutine refill()
    integer :: i
    input = [(cmplx(mod(7 * i, 251) + rank, mod(i, 13) - 20 * rank, kind(1d0)), i = 1, room)]
    ours = input
    mpis = input
  end subroutine

  subroutine compare(count, what)
    integer, intent(in) :: count
    character(*), intent(in) :: what
    if (error /= MPI_SUCCESS .or. any(ours(:count) /= mpis(:count))) then
      print *, 'wrong: ', what
      error stop 1
    end if
    call refill()
  end subroutine

end program
