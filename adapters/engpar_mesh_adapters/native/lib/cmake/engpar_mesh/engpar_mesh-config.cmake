# engpar_mesh::engpar_mesh is our interface and EnGPar's; ::metis and ::scotch are the drop-ins.
# Fortran programs add engpar_mesh_FORTRAN_SOURCE or engpar_FORTRAN_SOURCE to their own sources.
get_filename_component(_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(engpar_mesh_FORTRAN_SOURCE "${_prefix}/include/engpar_mesh.f90")
set(engpar_FORTRAN_SOURCE "${_prefix}/include/engpar.f90")

if(NOT TARGET engpar_mesh::engpar_mesh)
  add_library(engpar_mesh::engpar_mesh SHARED IMPORTED)
  set_target_properties(engpar_mesh::engpar_mesh PROPERTIES
    IMPORTED_LOCATION "${_prefix}/lib/libengpar_mesh.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include")
  foreach(_name metis scotch)
    add_library(engpar_mesh::${_name} SHARED IMPORTED)
    set_target_properties(engpar_mesh::${_name} PROPERTIES
      IMPORTED_LOCATION "${_prefix}/lib/libengpar_mesh_${_name}.so"
      INTERFACE_INCLUDE_DIRECTORIES "${_prefix}/include")
  endforeach()
endif()
unset(_prefix)
