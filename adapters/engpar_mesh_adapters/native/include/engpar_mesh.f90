! engpar-mesh for Fortran. Compile this file with your program, and link with -lengpar_mesh.
!
! engpar_mesh.h describes each call. Here, a communicator is an integer (comm%MPI_VAL with mpi_f08),
! a graph is a c_ptr, strings need no NUL, and what may be NULL is optional. Arrays with several
! values a vertex have the shape (values, vertices).
module engpar_mesh
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: EM_OK = 0, EM_INPUT_ERROR = 1, EM_INVALID_GRAPH = 2, &
      EM_FILE_ERROR = 3, EM_NO_MEMORY = 4, EM_ERROR = 5
  integer(c_int), parameter :: EM_NO_COMM = -1
  integer(c_int), parameter :: EM_POINTS = 0, EM_CELLS = 1, EM_GLOBAL_CONNECTIVITY = 256
  integer(c_int), parameter :: EM_VERTICES = -1, EM_VERTICES_AND_GHOSTS = -2
  integer(c_int), parameter :: EM_DOUBLE = 0, EM_FLOAT = 1, EM_INT32 = 2, EM_INT64 = 3, &
      EM_BYTE = 4
  integer(c_int), parameter :: EM_SUM = 0, EM_MIN = 1, EM_MAX = 2
  integer(c_int), parameter :: EM_LINE = 3, EM_TRIANGLE = 5, EM_QUAD = 9, EM_TETRA = 10, &
      EM_HEXAHEDRON = 12, EM_WEDGE = 13, EM_PYRAMID = 14, EM_LINE3 = 21, EM_TRIANGLE6 = 22, &
      EM_QUAD8 = 23, EM_TETRA10 = 24, EM_HEXAHEDRON20 = 25, EM_WEDGE15 = 26, EM_PYRAMID13 = 27, &
      EM_QUAD9 = 28, EM_HEXAHEDRON27 = 29, EM_WEDGE18 = 32

  interface
    integer(c_int) function em_c_from_mesh(comm, primary, index_base, n_points, point_ids, n_coords, &
        coords, n_cells, cell_ids, cell_types, nodes, n_weighted_types, weighted_types, &
        type_weights, owners, edge_types, graph) bind(C, name="em_from_mesh_f")
      import
      integer(c_int), value :: comm, primary, index_base, n_points, n_coords, n_cells, &
          n_weighted_types
      integer(c_int64_t), intent(in), optional :: point_ids(*), cell_ids(*)
      real(c_double), intent(in), optional :: coords(*), type_weights(*)
      integer(c_int32_t), intent(in) :: cell_types(*), nodes(*)
      integer(c_int32_t), intent(in), optional :: weighted_types(*), owners(*)
      character(kind=c_char), intent(in), optional :: edge_types(*)
      type(c_ptr), intent(out) :: graph
    end function

    integer(c_int) function em_create_empty_graph(comm, graph) &
        bind(C, name="em_create_empty_graph_f")
      import
      integer(c_int), value :: comm
      type(c_ptr), intent(out) :: graph
    end function

    integer(c_int) function em_construct_verts(graph, is_hypergraph, n, ids, n_weights, weights) &
        bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: is_hypergraph, n, n_weights
      integer(c_int64_t), intent(in) :: ids(*)
      real(c_double), intent(in), optional :: weights(*)
    end function

    integer(c_int) function em_construct_edges(graph, n, ids, degrees, pins, weights, edge_type) &
        bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: n
      integer(c_int64_t), intent(in) :: ids(*), pins(*)
      integer(c_int32_t), intent(in) :: degrees(*)
      real(c_double), intent(in), optional :: weights(*)
      integer(c_int), intent(out), optional :: edge_type
    end function

    integer(c_int) function em_construct_ghosts(graph, n, ids, owners) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: n
      integer(c_int64_t), intent(in), optional :: ids(*)
      integer(c_int32_t), intent(in), optional :: owners(*)
    end function

    integer(c_int) function em_check_validity(graph) bind(C)
      import
      type(c_ptr), value :: graph
    end function

    integer(c_int) function em_set_weights(graph, criterion, n_weights, weights) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: criterion, n_weights
      real(c_double), intent(in) :: weights(*)
    end function

    integer(c_int) function em_destroy_graph(graph) bind(C)
      import
      type(c_ptr), intent(inout) :: graph
    end function

    integer(c_int) function em_count_vertices(graph, n_owned, n_ghosts, n_global, n_edge_types) &
        bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), intent(out), optional :: n_owned, n_ghosts, n_edge_types
      integer(c_int64_t), intent(out), optional :: n_global
    end function

    integer(c_int) function em_count_edges(graph, edge_type, n_edges, n_pins, n_global) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: edge_type
      integer(c_int), intent(out), optional :: n_edges, n_pins
      integer(c_int64_t), intent(out), optional :: n_global
    end function

    integer(c_int) function em_get_vertices(graph, ids, weights) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int64_t), intent(out), optional :: ids(*)
      real(c_double), intent(out), optional :: weights(*)
    end function

    integer(c_int) function em_get_ghosts(graph, ids, owners) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int64_t), intent(out), optional :: ids(*)
      integer(c_int32_t), intent(out), optional :: owners(*)
    end function

    integer(c_int) function em_get_edges(graph, edge_type, ids, degrees, pins, weights, owners) &
        bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: edge_type
      integer(c_int64_t), intent(out), optional :: ids(*), pins(*)
      integer(c_int32_t), intent(out), optional :: degrees(*), owners(*)
      real(c_double), intent(out), optional :: weights(*)
    end function

    integer(c_int) function em_local_index(graph, n, ids, index_base, rows) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: n, index_base
      integer(c_int64_t), intent(in) :: ids(*)
      integer(c_int32_t), intent(out) :: rows(*)
    end function

    integer(c_int) function em_add_priority(graph, criterion, n, tolerances) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: criterion, n
      real(c_double), intent(in) :: tolerances(*)
    end function

    integer(c_int) function em_c_set_number(graph, name, value) bind(C, name="em_set_number")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end function

    integer(c_int) function em_c_set_text(graph, name, value) bind(C, name="em_set_text")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: name(*), value(*)
    end function

    integer(c_int) function em_set_targets(graph, nparts, n_columns, shares) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: nparts, n_columns
      real(c_double), intent(in) :: shares(*)
    end function

    integer(c_int) function em_set_fixed(graph, parts) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int32_t), intent(in) :: parts(*)
    end function

    integer(c_int) function em_set_sizes(graph, sizes) bind(C)
      import
      type(c_ptr), value :: graph
      real(c_double), intent(in) :: sizes(*)
    end function

    integer(c_int) function em_clear_goals(graph) bind(C)
      import
      type(c_ptr), value :: graph
    end function

    integer(c_int) function em_partition(graph, nparts, parts, met) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: nparts
      integer(c_int32_t), intent(out) :: parts(*)
      integer(c_int), intent(out), optional :: met
    end function

    integer(c_int) function em_balance(graph, nparts, parts, met) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: nparts
      integer(c_int32_t), intent(inout) :: parts(*)
      integer(c_int), intent(out), optional :: met
    end function

    integer(c_int) function em_evaluate(graph, nparts, parts) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: nparts
      integer(c_int32_t), intent(in), optional :: parts(*)
    end function

    integer(c_int) function em_c_get_measure(graph, name, criterion, value) &
        bind(C, name="em_get_measure")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: criterion
      real(c_double), intent(out) :: value
    end function

    integer(c_int) function em_get_loads(graph, criterion, loads) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: criterion
      real(c_double), intent(out) :: loads(*)
    end function

    integer(c_int) function em_c_get_report(graph, size, text) bind(C, name="em_get_report")
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: size
      character(kind=c_char), intent(out) :: text(*)
    end function

    integer(c_int) function em_nested_dissection(graph, edge_type, positions) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: edge_type
      integer(c_int64_t), intent(out) :: positions(*)
    end function

    integer(c_int) function em_update_ghosts(graph, on, data_type, width, values) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: on, data_type, width
      type(*), intent(inout) :: values(*)
    end function

    integer(c_int) function em_accumulate(graph, on, data_type, width, op, values) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: on, data_type, width, op
      type(*), intent(inout) :: values(*)
    end function

    integer(c_int) function em_lookup(graph, on, data_type, width, values, n, ids, found) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: on, data_type, width, n
      type(*), intent(in) :: values(*)
      integer(c_int64_t), intent(in) :: ids(*)
      type(*), intent(inout) :: found(*)
    end function

    integer(c_int) function em_migrate(graph, parts, moved) bind(C)
      import
      type(c_ptr), value :: graph
      integer(c_int32_t), intent(in) :: parts(*)
      type(c_ptr), intent(out) :: moved
    end function

    integer(c_int) function em_migrate_data(moved, on, data_type, width, old_values, new_values) &
        bind(C)
      import
      type(c_ptr), value :: moved
      integer(c_int), value :: on, data_type, width
      type(*), intent(in) :: old_values(*)
      type(*), intent(inout) :: new_values(*)
    end function

    type(c_ptr) function em_c_last_error() bind(C, name="em_last_error")
      import
    end function

    integer(c_size_t) function em_c_strlen(text) bind(C, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  function em_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(em_c_last_error(), letters, [em_c_strlen(em_c_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  integer(c_int) function em_from_mesh(comm, primary, index_base, n_points, point_ids, n_coords, &
      coords, n_cells, cell_ids, cell_types, nodes, n_weighted_types, weighted_types, &
      type_weights, owners, edge_types, graph)
    integer(c_int), intent(in) :: comm, primary, index_base, n_points, n_coords, n_cells, &
        n_weighted_types
    integer(c_int64_t), intent(in), optional :: point_ids(*), cell_ids(*)
    real(c_double), intent(in), optional :: coords(*), type_weights(*)
    integer(c_int32_t), intent(in) :: cell_types(*), nodes(*)
    integer(c_int32_t), intent(in), optional :: weighted_types(*), owners(*)
    character(*), intent(in), optional :: edge_types
    type(c_ptr), intent(out) :: graph
    character(:), allocatable :: names
    names = ""
    if (present(edge_types)) names = trim(edge_types)
    em_from_mesh = em_c_from_mesh(comm, primary, index_base, n_points, point_ids, n_coords, coords, &
        n_cells, cell_ids, cell_types, nodes, n_weighted_types, weighted_types, type_weights, &
        owners, names//c_null_char, graph)
  end function

  integer(c_int) function em_set_number(graph, name, value)
    type(c_ptr), intent(in) :: graph
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    em_set_number = em_c_set_number(graph, trim(name)//c_null_char, value)
  end function

  integer(c_int) function em_set_text(graph, name, value)
    type(c_ptr), intent(in) :: graph
    character(*), intent(in) :: name, value
    em_set_text = em_c_set_text(graph, trim(name)//c_null_char, trim(value)//c_null_char)
  end function

  integer(c_int) function em_get_measure(graph, name, criterion, value)
    type(c_ptr), intent(in) :: graph
    character(*), intent(in) :: name
    integer(c_int), intent(in) :: criterion
    real(c_double), intent(out) :: value
    em_get_measure = em_c_get_measure(graph, trim(name)//c_null_char, criterion, value)
  end function

  integer(c_int) function em_get_report(graph, text)
    type(c_ptr), intent(in) :: graph
    character(*), intent(out) :: text
    character(len(text) + 1) :: buffer
    buffer = c_null_char
    em_get_report = em_c_get_report(graph, len(buffer), buffer)
    text = buffer(:index(buffer, c_null_char) - 1)
  end function
end module
