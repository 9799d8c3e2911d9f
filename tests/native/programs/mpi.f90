! The little of MPI that the examples use. PyPI's MPICH has no Fortran interface, but its handles
! are the same integers in C.
module mpi
  use, intrinsic :: iso_c_binding
  implicit none
  integer, parameter :: MPI_COMM_WORLD = int(z"44000000")

  interface
    integer(c_int) function c_init(argc, argv) bind(C, name="MPI_Init")
      import
      type(c_ptr), value :: argc, argv
    end function

    integer(c_int) function c_finalize() bind(C, name="MPI_Finalize")
      import
    end function

    integer(c_int) function c_rank(comm, rank) bind(C, name="MPI_Comm_rank")
      import
      integer(c_int), value :: comm
      integer(c_int) :: rank
    end function

    integer(c_int) function c_split(comm, color, key, part) bind(C, name="MPI_Comm_split")
      import
      integer(c_int), value :: comm, color, key
      integer(c_int) :: part
    end function
  end interface

contains

  subroutine mpi_init(ierr)
    integer :: ierr
    ierr = c_init(c_null_ptr, c_null_ptr)
  end subroutine

  subroutine mpi_finalize(ierr)
    integer :: ierr
    ierr = c_finalize()
  end subroutine

  subroutine mpi_comm_rank(comm, rank, ierr)
    integer :: comm, rank, ierr
    ierr = c_rank(comm, rank)
  end subroutine

  subroutine mpi_comm_split(comm, color, key, part, ierr)
    integer :: comm, color, key, part, ierr
    ierr = c_split(comm, color, key, part)
  end subroutine
end module
