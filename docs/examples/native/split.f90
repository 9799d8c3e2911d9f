! EnGPar's Fortran calls: a path of 12 vertices on one rank is split over two, then balanced.
! The argument is GLOBAL_PARMETIS or LOCAL_PARMETIS.
program split
  use mpi
  use engpar
  implicit none
  integer, parameter :: n = 12
  integer(ENGPAR_GID_T) :: verts(n), edges(n - 1), pins(2, n - 1), no_ghosts(0)
  integer(ENGPAR_LID_T) :: degs(n - 1)
  integer(ENGPAR_PART_T) :: parts(n), no_owners(0)
  integer(ENGPAR_EDGE_T) :: etype
  real(ENGPAR_WGT_T) :: weights(n), edge_weights(n - 1)
  integer :: rank, ierr, alone, i
  logical(c_bool) :: is_original
  character(20) :: method
  type(c_ptr) :: graph, input

  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  call mpi_comm_split(MPI_COMM_WORLD, rank, 0, alone, ierr)
  call get_command_argument(1, method)
  is_original = rank == 0
  call cengpar_initialize()
  call cengpar_setftncommunicator(alone)

  graph = cengpar_createEmptyGraph()
  if (is_original) then
    verts = [(i, i = 1, n)]
    weights = [(merge(2, 1, i <= 4), i = 1, n)]
    edges = verts(:n - 1)
    degs = 2
    edge_weights = 1
    pins(1, :) = verts(:n - 1)
    pins(2, :) = verts(2:)
    call cengpar_constructVerts(graph, .false._c_bool, verts, weights, n)
    etype = cengpar_constructEdges(graph, edges, degs, edge_weights, pins, n - 1, size(pins))
    call cengpar_constructGhosts(graph, no_ghosts, no_owners, 0)
  end if

  etype = 0
  if (method == "LOCAL_PARMETIS") then
    input = cengpar_createLocalSplitInput(graph, alone, MPI_COMM_WORLD, is_original, 2, 1.5d0, &
        [0, 1], etype)
  else
    input = cengpar_createGlobalSplitInput(graph, alone, MPI_COMM_WORLD, is_original, 1.5d0, etype)
  end if
  call cengpar_split(input, trim(method)//c_null_char)

  input = cengpar_createDiffusiveInput(graph, 0.1d0)
  call cengpar_addPriority(input, -1, 1.05d0)
  call cengpar_balance(input, 0)
  call cengpar_checkValidity(graph)
  call cengpar_evaluatePartition(graph)

  call cengpar_getPartition(graph, verts, parts, merge(n, 0, is_original))
  if (is_original) print "(*(g0, :, 1x))", rank, "parts:", parts

  call cengpar_destroyGraph(graph)
  call cengpar_finalize()
  call mpi_finalize(ierr)
end program
