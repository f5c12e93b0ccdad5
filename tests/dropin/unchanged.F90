! A program that knows nothing of Halved, for the binding that MPIF_H, USE_MPI or USE_MPI_F08 picks.
program unchanged
#if defined(USE_MPI_F08)
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
  type(MPI_Comm) :: summed, copy
#elif defined(USE_MPI)
  use mpi
  implicit none
  integer :: request, summed, copy
#else
  implicit none
  include 'mpif.h'
  integer :: request, summed, copy
#endif
  integer, parameter :: n = 2**18 + 3
  real, allocatable :: pattern(:), mine(:), total(:)
  double precision, allocatable, asynchronous :: wide(:)
  complex, allocatable :: pairs(:)
  complex(kind(1d0)), allocatable :: wide_pairs(:)
  integer :: rank, ranks, level, weight, counted(1), i, error
  logical :: done

  call MPI_Init_thread(MPI_THREAD_MULTIPLE, level, error)
  call check(level == MPI_THREAD_MULTIPLE, 'init')
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  weight = ranks * (ranks + 1) / 2
  allocate (pattern(n), mine(n), total(n), wide(n), pairs(n), wide_pairs(n))
  do i = 1, n
    pattern(i) = mod(7 * i, 251) - 125
  end do
  mine(:) = pattern * (rank + 1)

  wide(:) = mine
  call MPI_Iallreduce(MPI_IN_PLACE, wide, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, &
                      request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(all(wide == pattern * weight), 'non-blocking')

  error = -1
  call MPI_Allreduce(mine, total, n, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, error)
  call check(all(total == pattern * weight), 'real')

  wide(:) = mine
#ifdef USE_MPI_F08
  call MPI_Allreduce(MPI_IN_PLACE, wide, n, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
#else
  call MPI_Allreduce(MPI_IN_PLACE, wide, n, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, error)
#endif
  call check(all(wide == pattern * weight), 'real*8')

  pairs(:) = cmplx(mine, -mine)
  wide_pairs(:) = pairs
  call MPI_Allreduce(MPI_IN_PLACE, pairs, n, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD, error)
  call check(all(pairs == cmplx(pattern, -pattern) * weight), 'complex')
  call MPI_Allreduce(MPI_IN_PLACE, wide_pairs, n, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD, error)
  call check(all(wide_pairs == pairs), 'double complex')

  counted = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, counted, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call check(counted(1) == weight, 'integer')

  ! The first of these sums is MPI's, and the second is Halved's.
  call MPI_Comm_dup(MPI_COMM_WORLD, summed, error)
  call MPI_Comm_idup(MPI_COMM_WORLD, copy, request, error)
  call MPI_Allreduce(mine, total, n, MPI_REAL, MPI_SUM, summed, error)
  call check(all(total == pattern * weight), 'beside a duplicate')
  done = .false.
  do while (.not. done)
    call MPI_Test(request, done, MPI_STATUS_IGNORE, error)
  end do
  call MPI_Allreduce(MPI_IN_PLACE, mine, n, MPI_REAL, MPI_SUM, summed, error)
  call check(all(mine == total), 'after a duplicate')
  call MPI_Finalize(error)

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds .and. error == MPI_SUCCESS) return
    print *, 'wrong: ', what
    error stop 1
  end subroutine

end program
