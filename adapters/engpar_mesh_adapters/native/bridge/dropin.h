/* What the drop-ins for METIS and for Scotch share. Define _GNU_SOURCE before any include. */
#ifndef ENGPAR_MESH_DROPIN_H
#define ENGPAR_MESH_DROPIN_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENGPAR_MESH_NO_MPI
#include "bridge.h"
#include "engpar_mesh.h"

#include <link.h> /* last, since it makes EM_MAX a macro */

#define CALLER __builtin_return_address(0)
#define PARAMETER(name) void *name
#define ITSELF(name) name

/* A handle on the program or library that holds an address, and on those that it links with. */
static void *scope_of(const void *address) {
  Dl_info symbol;
  struct link_map *object;
  if (!dladdr1(address, &symbol, (void **)&object, RTLD_DL_LINKMAP)) return NULL;
  return dlopen(*object->l_name ? object->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
}

/* This process's rank, or -1. A handle is an int in MPICH, and a pointer in Open MPI. */
static int rank_in(void *comm, int is_fortran, void *scope) {
  int rank = -1, error, (*ask)(intptr_t, int *) = dlsym(scope, "MPI_Comm_rank");
  void (*ask_in_fortran)(void *, int *, int *) = dlsym(scope, "mpi_comm_rank_");
  if (!comm || !(is_fortran ? !!ask_in_fortran : !!ask)) return rank;
  if (is_fortran)
    ask_in_fortran(comm, &rank, &error);
  else if (dlsym(scope, "ompi_mpi_comm_world"))
    ask(*(intptr_t *)comm, &rank);
  else if (dlsym(scope, "MPIR_Dup_fn"))
    ask(*(int *)comm, &rank);
  return rank;
}

static int is_logging(void) {
  const char *value = getenv("ENGPAR_MESH_LOG");
  return value && *value && strcmp(value, "0");
}

/* Python prints the cause of bad input, once. What is left to print here is that it did not run. */
static int has_run(int status) {
  if (status != EM_OK) fprintf(stderr, "engpar-mesh: error: %s\n", em_last_error());
  return status == EM_OK;
}

#endif
