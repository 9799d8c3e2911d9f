/* A grid on all ranks but the last, the first of which holds it: our labels, then the drop-in's. */
#include <assert.h>
#include <engpar_mesh.h>
#include <parmetis.h>
#include <stdio.h>

enum { SIDE = 40, N = SIDE * SIDE, CELLS = (SIDE - 1) * (SIDE - 1) };

static void run(MPI_Comm comm, int rank) {
  static int32_t types[CELLS], nodes[4 * CELLS], owners[N], parts[N];
  static idx_t eptr[CELLS + 1], eind[4 * CELLS], part[CELLS];
  for (int cell = 0; cell < CELLS; ++cell) {
    int corner = cell + cell / (SIDE - 1), steps[] = {0, SIDE, SIDE + 1, 1};
    types[cell] = EM_QUAD, eptr[cell + 1] = 4 * cell + 4;
    for (int i = 0; i < 4; ++i) eind[4 * cell + i] = nodes[4 * cell + i] = corner + steps[i];
  }
  em_graph g;
  int met, count = rank ? 0 : N;
  assert(!em_from_mesh(comm, EM_POINTS, 0, count, NULL, 0, NULL, rank ? 0 : CELLS, NULL, types,
                       nodes, 0, NULL, NULL, owners, NULL, &g));
  assert(!em_set_number(g, "seed", 7) && !em_partition(g, 5, rank ? NULL : parts, &met) && met);
  assert(em_partition(g, 5, NULL, NULL) == EM_INPUT_ERROR); /* on the empty rank too */
  assert(!em_destroy_graph(&g));

  idx_t elmdist[] = {0, CELLS, CELLS}, zero = 0, one = 1, two = 2, five = 5, cut;
  idx_t options[] = {1, 0, 7};
  assert(METIS_OK == ParMETIS_V3_PartMeshKway(elmdist, eptr, eind, NULL, &zero, &zero, &one, &two,
                                              &five, NULL, NULL, options, &cut, part, &comm));
  if (rank) return;
  for (int i = 0; i < N; ++i) printf("%d%c", parts[i], i + 1 < N ? ' ' : '\n');
  for (int i = 0; i < CELLS; ++i) printf("%d%c", (int)part[i], i + 1 < CELLS ? ' ' : '\n');
}

int main(int argc, char **argv) {
  int rank;
  MPI_Comm comm;
  MPI_Errhandler handler;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &comm);
  if (rank < 2) run(comm, rank);
  MPI_Comm_get_errhandler(comm, &handler);
  assert(handler == MPI_ERRORS_ARE_FATAL && sizeof(idx_t) == 8);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
