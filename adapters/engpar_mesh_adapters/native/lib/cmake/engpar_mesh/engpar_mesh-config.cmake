# engpar_mesh::engpar_mesh is our interface and EnGPar's, and engpar_mesh::metis the drop-in.
# Fortran programs add engpar_mesh_FORTRAN_SOURCE or engpar_FORTRAN_SOURCE to their own sources.
get_filename_component(_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(engpar_mesh_FORTRAN_SOURCE "${_prefix}/include/engpar_mesh.f90")
set(engpar_FORTRAN_SOURCE "${_prefix}/include/engpar.f90")

if(NOT TARGET engpar_mesh::engpar_mesh)
  add_library(engpar_mesh::engpar_mesh SHARED IMPORTED)
  add_library(engpar_mesh::metis SHARED IMPORTED)
  set_target_properties(engpar_mesh::engpar_mesh PROPERTIES
    IMPORTED_LOCATION "${_prefix}/lib/libengpar_mesh.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include")
  set_target_properties(engpar_mesh::metis PROPERTIES
    IMPORTED_LOCATION "${_prefix}/lib/libengpar_mesh_metis.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include")
endif()
unset(_prefix)
