! EnGPar's Fortran interface, served by engpar-mesh. Compile this file with your program, and link
! with -lengpar_mesh. Strings end in c_null_char. A fault aborts the job.
module engpar
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: ENGPAR_GID_T = c_int64_t, ENGPAR_LID_T = c_int32_t, ENGPAR_WGT_T = c_double
  integer, parameter :: ENGPAR_PART_T = c_int32_t, ENGPAR_EDGE_T = c_int32_t

  interface
    subroutine cengpar_initialize() bind(C, name="cengpar_initialize")
    end subroutine

    subroutine cengpar_finalize() bind(C, name="cengpar_finalize")
    end subroutine

    subroutine cengpar_setftncommunicator(comm) bind(C, name="cengpar_setftncommunicator")
      import
      integer(c_int), value :: comm
    end subroutine

    type(c_ptr) function cengpar_createEmptyGraph() bind(C, name="cengpar_createEmptyGraph")
      import
    end function

    subroutine cengpar_constructVerts(graph, isHg, verts, weights, nverts) &
        bind(C, name="cengpar_constructVerts")
      import
      type(c_ptr), value :: graph
      logical(c_bool), value :: isHg
      integer(ENGPAR_GID_T), intent(in) :: verts(*)
      real(c_double), intent(in) :: weights(*)
      integer(c_int), value :: nverts
    end subroutine

    integer(ENGPAR_EDGE_T) function cengpar_constructEdges(graph, edges, degs, weights, pins, &
        nedges, npins) bind(C, name="cengpar_constructEdges")
      import
      type(c_ptr), value :: graph
      integer(ENGPAR_GID_T), intent(in) :: edges(*), pins(*)
      integer(ENGPAR_LID_T), intent(in) :: degs(*)
      real(c_double), intent(in) :: weights(*)
      integer(c_int), value :: nedges, npins
    end function

    subroutine cengpar_constructGhosts(graph, verts, owners, nghosts) &
        bind(C, name="cengpar_constructGhosts")
      import
      type(c_ptr), value :: graph
      integer(ENGPAR_GID_T), intent(in) :: verts(*)
      integer(ENGPAR_PART_T), intent(in) :: owners(*)
      integer(c_int), value :: nghosts
    end subroutine

    subroutine cengpar_checkValidity(graph) bind(C, name="cengpar_checkValidity")
      import
      type(c_ptr), value :: graph
    end subroutine

    subroutine cengpar_destroyGraph(graph) bind(C, name="cengpar_destroyGraph")
      import
      type(c_ptr), value :: graph
    end subroutine

    subroutine cengpar_loadFromFile(graph, fileName) bind(C, name="cengpar_loadFromFile")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: fileName(*)
    end subroutine

    subroutine cengpar_saveToFile(graph, fileName) bind(C, name="cengpar_saveToFile")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: fileName(*)
    end subroutine

    subroutine cengpar_evaluatePartition(graph) bind(C, name="cengpar_evaluatePartition")
      import
      type(c_ptr), value :: graph
    end subroutine

    type(c_ptr) function cengpar_createDiffusiveInput(graph, stepfactor) &
        bind(C, name="cengpar_createDiffusiveInput")
      import
      type(c_ptr), value :: graph
      real(c_double), value :: stepfactor
    end function

    subroutine cengpar_addPriority(input, etype, tol) bind(C, name="cengpar_addPriority")
      import
      type(c_ptr), value :: input
      integer(c_int), value :: etype
      real(c_double), value :: tol
    end subroutine

    subroutine cengpar_setCutGrowthFactor(input, factor) bind(C, name="cengpar_setCutGrowthFactor")
      import
      type(c_ptr), value :: input
      real(c_double), value :: factor
    end subroutine

    subroutine cengpar_balanceGhosts(input, enable) bind(C, name="cengpar_balanceGhosts")
      import
      type(c_ptr), value :: input
      logical(c_bool), value :: enable
    end subroutine

    subroutine cengpar_balance(input, verbosity) bind(C, name="cengpar_balance")
      import
      type(c_ptr), value :: input
      integer(c_int), value :: verbosity
    end subroutine

    type(c_ptr) function cengpar_createGlobalSplitInput(graph, smallComm, largeComm, isOrig, tol, &
        edgeType) bind(C, name="cengpar_createGlobalSplitInput")
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: smallComm, largeComm, edgeType
      logical(c_bool), value :: isOrig
      real(c_double), value :: tol
    end function

    type(c_ptr) function cengpar_createLocalSplitInput(graph, smallComm, largeComm, isOrig, &
        splitFactor, tol, ranks, edgeType) bind(C, name="cengpar_createLocalSplitInput")
      import
      type(c_ptr), value :: graph
      integer(c_int), value :: smallComm, largeComm, splitFactor, edgeType
      logical(c_bool), value :: isOrig
      real(c_double), value :: tol
      integer(ENGPAR_PART_T), intent(in) :: ranks(*)
    end function

    subroutine cengpar_split(input, splitMethod) bind(C, name="cengpar_split")
      import
      type(c_ptr), value :: input
      character(kind=c_char), intent(in) :: splitMethod(*)
    end subroutine

    subroutine cengpar_getPartition(graph, verts, parts, nverts) &
        bind(C, name="cengpar_getPartition")
      import
      type(c_ptr), value :: graph
      integer(ENGPAR_GID_T) :: verts(*)
      integer(ENGPAR_PART_T) :: parts(*)
      integer(c_int), value :: nverts
    end subroutine
  end interface
end module
