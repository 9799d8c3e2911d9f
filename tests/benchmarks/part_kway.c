/* PartKway of a cubic grid in slabs. Prints the cut, and the largest rank's CPU seconds and kB. */
#include <parmetis.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = MPI_COMM_WORLD;
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  idx_t side = atoi(argv[1]), nparts = atoi(argv[2]), zero = 0, one = 1, cut, vtxdist[size + 1];
  for (int r = 0; r <= size; ++r) vtxdist[r] = (int64_t)side * side * side * r / size;
  idx_t count = vtxdist[rank + 1] - vtxdist[rank], *xadj = calloc(count + 1, sizeof(idx_t));
  idx_t *adjncy = malloc(6 * sizeof(idx_t) * count), *part = malloc(sizeof(idx_t) * count);
  for (idx_t i = 0, arcs = 0; i < count; xadj[++i] = arcs)
    for (idx_t at = vtxdist[rank] + i, step = 1; step <= side * side; step *= side) {
      if (at / step % side > 0) adjncy[arcs++] = at - step;
      if (at / step % side < side - 1) adjncy[arcs++] = at + step;
    }
  real_t tpwgts[nparts], ubvec = 1.03;
  for (int p = 0; p < nparts; ++p) tpwgts[p] = 1.0 / nparts;
  idx_t options[] = {0, 0, 0};
  clock_t began = clock();
  int status = ParMETIS_V3_PartKway(vtxdist, xadj, adjncy, NULL, NULL, &zero, &zero, &one, &nparts,
                                    tpwgts, &ubvec, options, &cut, part, &comm);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  double costs[] = {(double)(clock() - began) / CLOCKS_PER_SEC, usage.ru_maxrss};
  MPI_Allreduce(MPI_IN_PLACE, costs, 2, MPI_DOUBLE, MPI_MAX, comm);
  if (rank == 0) printf("%d %f %f\n", (int)cut, costs[0], costs[1]);
  MPI_Finalize();
  return status != METIS_OK;
}
