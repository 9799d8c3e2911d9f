! The two-part mesh, numbered from 1, from each rank's own cells. Run it on two ranks.
program two_part
  use mpi
  use engpar_mesh
  implicit none
  integer(c_int64_t) :: point_ids(6), cell_ids(3)
  integer(c_int32_t) :: owners(6), types(3), nodes(10)
  integer(c_int64_t) :: vertices(8), ghosts(8), edges(6), pins(19)
  integer(c_int32_t) :: ghost_owners(8), degrees(6), parts(8)
  real(c_double) :: weights(8), edge_weights(6), imbalance
  integer :: rank, ierr, n_points, n_owned, n_ghosts, n_edges, n_pins
  character(1000) :: report
  type(c_ptr) :: g

  call mpi_init(ierr)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, ierr)
  if (rank == 0) then
    n_points = 5
    point_ids(:5) = [1, 2, 3, 4, 5]
    owners(:5) = [0, 0, 0, 1, 1]
    cell_ids = [1, 2, 3]
    types = [EM_TRIANGLE, EM_TRIANGLE, EM_TRIANGLE]
    nodes(:9) = [1, 3, 2,  2, 3, 5,  2, 5, 4]
  else
    n_points = 6
    point_ids = [3, 4, 5, 6, 7, 8]
    owners = [0, 1, 1, 1, 1, 1]
    cell_ids = [4, 5, 6]
    types = [EM_QUAD, EM_TRIANGLE, EM_TRIANGLE]
    nodes = [1, 4, 5, 3,  3, 5, 6,  2, 3, 6]
  end if

  call check(em_from_mesh(MPI_COMM_WORLD, EM_POINTS, index_base=1, n_points=n_points, &
      point_ids=point_ids, n_coords=0, n_cells=3, cell_ids=cell_ids, cell_types=types, &
      nodes=nodes, n_weighted_types=2, weighted_types=[EM_TRIANGLE, EM_QUAD], &
      type_weights=[1d0, 2d0], owners=owners, graph=g))
  call check(em_check_validity(g))

  call check(em_count_vertices(g, n_owned, n_ghosts))
  call check(em_count_edges(g, 0, n_edges, n_pins))
  call check(em_get_vertices(g, vertices, weights))
  call check(em_get_edges(g, 0, edges, degrees, pins, edge_weights))
  call check(em_get_ghosts(g, ghosts, ghost_owners))
  print "(*(g0, :, 1x))", rank, "vertices:", vertices(:n_owned)
  print "(*(g0, :, 1x))", rank, "vertex weights:", nint(weights(:n_owned))
  print "(*(g0, :, 1x))", rank, "edges:", edges(:n_edges)
  print "(*(g0, :, 1x))", rank, "edge weights:", nint(edge_weights(:n_edges))
  print "(*(g0, :, 1x))", rank, "degrees:", degrees(:n_edges)
  print "(*(g0, :, 1x))", rank, "pins:", pins(:n_pins)
  print "(*(g0, :, 1x))", rank, "ghost vertices:", ghosts(:n_ghosts)
  print "(*(g0, :, 1x))", rank, "ghost owners:", ghost_owners(:n_ghosts)

  call check(em_add_priority(g, EM_VERTICES, 1, [1.05d0]))
  call check(em_set_text(g, "effort", "fast"))
  call check(em_partition(g, 2, parts))
  call check(em_get_measure(g, "imbalance", EM_VERTICES, imbalance))
  call check(em_get_report(g, report))
  print "(*(g0, :, 1x))", rank, "imbalance:", imbalance
  if (rank == 0) print "(a)", trim(report)

  call check(em_destroy_graph(g))
  call mpi_finalize(ierr)

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= EM_OK) then
      print "(a)", em_last_error()
      error stop
    end if
  end subroutine
end program
