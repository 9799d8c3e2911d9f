/* Asks for one part in each way, and prints the answers and whether Python was started. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <parmetis.h>
#include <stdio.h>

static int rank;

static void show(const char *name, int status, idx_t *cut, idx_t *part) {
  printf("%d %s: %d %d %d %d %d %d\n", rank, name, status, (int)*cut, (int)part[0], (int)part[1],
         (int)part[2], (int)part[3]);
  *cut = part[0] = part[1] = part[2] = part[3] = -7;
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm_rank(comm, &rank);
  idx_t zero = 0, one = 1, two = 2, three = 3, cut = -7, part[] = {-7, -7, -7, -7}, epart[2];
  idx_t xadj[] = {0, 1, 3, 4}, adjncy[] = {1, 0, 2, 1}, eptr[] = {0, 2, 4}, eind[] = {0, 1, 1, 2};
  show("graph", METIS_PartGraphKway(&three, &one, xadj, adjncy, NULL, NULL, NULL, &one, NULL, NULL,
                                    NULL, &cut, part), &cut, part);
  show("nodes", METIS_PartMeshDual(&two, &three, eptr, eind, NULL, NULL, &one, &one, NULL, NULL,
                                   &cut, epart, part), &cut, part);
  /* The same path, numbered from 1, with two vertices on the first rank. */
  idx_t vtxdist[] = {1, 3, 4}, rows[][3] = {{1, 2, 4}, {1, 2}}, ends[][3] = {{2, 1, 3}, {2}};
  show("parallel", ParMETIS_V3_PartKway(vtxdist, rows[rank], ends[rank], NULL, NULL, &zero, &one,
                                        &one, &one, NULL, NULL, &zero, &cut, part, &comm),
       &cut, part);
  int idx_size, real_size;
  MPI_Type_size(IDX_T, &idx_size);
  MPI_Type_size(REAL_T, &real_size);
  printf("%d sizes: %d %d\n", rank, idx_size, real_size);
  printf("%d python: %d\n", rank, !!dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  return MPI_Finalize();
}
