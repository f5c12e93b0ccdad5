! Each collective that Halved may take, with one thread. MPI's own result is that of the same call on
! the same values as integers, since some MPIs' Fortran PMPI_ names lead to the C MPI_ ones.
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
  complex(kind(1d0)), asynchronous :: input(room), ours(room)
  integer :: whole(2 * room), mpis(2 * room)
  integer :: rank, ranks, counts(2), leaving(2), offsets(2), round, error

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
  call MPI_Reduce(whole, mpis, 2 * n, MPI_INTEGER, MPI_SUM, 1, W, error)
  call compare(room, 'reduce')
  if (rank == 0) then
    call MPI_Reduce(MPI_IN_PLACE, ours, n, Z, MPI_SUM, 0, W, error)
  else
    call MPI_Reduce(input, ours, n, Z, MPI_SUM, 0, W, error)
  end if
  call MPI_Reduce(whole, mpis, 2 * n, MPI_INTEGER, MPI_SUM, 0, W, error)
  call compare(room, 'reduce, in place')
  call MPI_Ireduce(input, ours, n, Z, MPI_SUM, 1, W, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Reduce(whole, mpis, 2 * n, MPI_INTEGER, MPI_SUM, 1, W, error)
  call compare(room, 'ireduce')

  call MPI_Reduce_scatter(input, ours, counts, Z, MPI_SUM, W, error)
  call MPI_Reduce_scatter(whole, mpis, 2 * counts, MPI_INTEGER, MPI_SUM, W, error)
  call compare(room, 'reduce_scatter')
  call MPI_Ireduce_scatter(MPI_IN_PLACE, ours, counts, Z, MPI_SUM, W, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Reduce_scatter(whole, mpis, 2 * counts, MPI_INTEGER, MPI_SUM, W, error)
  call compare(counts(rank + 1), 'ireduce_scatter, in place')
  call MPI_Reduce_scatter_block(input, ours, n, Z, MPI_SUM, W, error)
  call MPI_Reduce_scatter_block(whole, mpis, 2 * n, MPI_INTEGER, MPI_SUM, W, error)
  call compare(room, 'reduce_scatter_block')
  call MPI_Reduce_scatter_block(MPI_IN_PLACE, ours, n, Z, MPI_SUM, W, error)
  call MPI_Reduce_scatter_block(whole, mpis, 2 * n, MPI_INTEGER, MPI_SUM, W, error)
  call compare(n, 'reduce_scatter_block, in place')

  ! The second of these is MPI's, since a barrier comes before its wait.
  do round = 1, 2
    call MPI_Iallreduce(input, ours, n, Z, MPI_SUM, W, request, error)
    if (round == 2) call MPI_Barrier(W, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Allreduce(whole, mpis, 2 * n, MPI_INTEGER, MPI_SUM, W, error)
    call compare(room, 'iallreduce')
  end do

  call MPI_Alltoall(input, n, Z, ours, n, Z, W, error)
  call MPI_Alltoall(whole, 2 * n, MPI_INTEGER, mpis, 2 * n, MPI_INTEGER, W, error)
  call compare(room, 'alltoall')
  call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ours, n, Z, W, error)
  call MPI_Alltoall(whole, 2 * n, MPI_INTEGER, mpis, 2 * n, MPI_INTEGER, W, error)
  call compare(room, 'alltoall, in place')
  leaving = counts(rank + 1)
  call MPI_Alltoallv(input, leaving, offsets, Z, ours, counts, offsets, Z, W, error)
  call MPI_Alltoallv(whole, 2 * leaving, 2 * offsets, MPI_INTEGER, mpis, 2 * counts, 2 * offsets, MPI_INTEGER, W, error)
  call compare(room, 'alltoallv')
  leaving = n + 500 * ([0, 1] + rank)
  call MPI_Alltoallv(MPI_IN_PLACE, leaving, offsets, Z, ours, leaving, offsets, Z, W, error)
  call MPI_Alltoallv(whole, 2 * leaving, 2 * offsets, MPI_INTEGER, mpis, 2 * leaving, 2 * offsets, MPI_INTEGER, W, error)
  call compare(room, 'alltoallv, in place')

  call MPI_Allgather(input, n, Z, ours, n, Z, W, error)
  call MPI_Allgather(whole, 2 * n, MPI_INTEGER, mpis, 2 * n, MPI_INTEGER, W, error)
  call compare(room, 'allgather')
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ours, n, Z, W, error)
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, mpis, 2 * n, MPI_INTEGER, W, error)
  call compare(room, 'allgather, in place')
  call MPI_Allgatherv(input, counts(rank + 1), Z, ours, counts, offsets, Z, W, error)
  call MPI_Allgatherv(whole, 2 * counts(rank + 1), MPI_INTEGER, mpis, 2 * counts, 2 * offsets, MPI_INTEGER, W, error)
  call compare(room, 'allgatherv')
  call MPI_Allgatherv(MPI_IN_PLACE, 0, Z, ours, counts, offsets, Z, W, error)
  call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_INTEGER, mpis, 2 * counts, 2 * offsets, MPI_INTEGER, W, error)
  call compare(room, 'allgatherv, in place')

  call MPI_Bcast(ours, n, Z, 1, W, error)
  call MPI_Bcast(mpis, 2 * n, MPI_INTEGER, 1, W, error)
  call compare(room, 'bcast')
  call MPI_Finalize(error)

contains

  subroutine refill()
    integer :: i
    whole = [(mod(7 * i, 251) + rank, mod(i, 13) - 20 * rank, i = 1, room)]
    input = cmplx(whole(1::2), whole(2::2), kind(1d0))
    ours = input
    mpis = whole
  end subroutine

  subroutine compare(count, what)
    integer, intent(in) :: count
    character(*), intent(in) :: what
    if (error /= MPI_SUCCESS .or. any(ours(:count) /= cmplx(mpis(1:2 * count:2), mpis(2:2 * count:2)))) then
      print *, 'wrong: ', what
      error stop 1
    end if
    call refill()
  end subroutine

end program
