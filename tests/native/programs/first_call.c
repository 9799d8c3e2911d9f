/* One small call to the drop-in: ParMETIS's if there is an argument, or else METIS's, with no MPI.
 * Prints the CPU seconds of the call, the peak kB, and the labels of a 10 by 10 grid in 4 parts. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <mpi.h>
#include <parmetis.h>
#include <stdio.h>
#include <time.h>

enum { SIDE = 10, COUNT = SIDE * SIDE };

static long peak(void) {
  char line[256];
  long kilobytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kilobytes);
  fclose(status);
  return kilobytes;
}

int main(int argc, char **argv) {
  idx_t xadj[COUNT + 1] = {0}, adjncy[4 * COUNT], parts[COUNT], n = COUNT, end = 0;
  idx_t zero = 0, one = 1, nparts = 4, cut, vtxdist[] = {0, COUNT}, options[3] = {0};
  real_t shares[] = {0.25, 0.25, 0.25, 0.25}, tolerance = 1.05;
  for (idx_t v = 0; v < COUNT; xadj[++v] = end) {
    if (v >= SIDE) adjncy[end++] = v - SIDE;
    if (v % SIDE) adjncy[end++] = v - 1;
    if ((v + 1) % SIDE) adjncy[end++] = v + 1;
    if (v + SIDE < COUNT) adjncy[end++] = v + SIDE;
  }
  MPI_Comm world = MPI_COMM_WORLD;
  if (argc > 1) MPI_Init(&argc, &argv);
  clock_t began = clock();
  int status = argc > 1 ? ParMETIS_V3_PartKway(vtxdist, xadj, adjncy, NULL, NULL, &zero, &zero, &one,
                                               &nparts, shares, &tolerance, options, &cut, parts, &world)
                        : METIS_PartGraphKway(&n, &one, xadj, adjncy, NULL, NULL, NULL, &nparts, NULL,
                                              NULL, NULL, &cut, parts);
  assert(status == METIS_OK);
  printf("%f %ld", (double)(clock() - began) / CLOCKS_PER_SEC, peak());
  for (idx_t v = 0; v < COUNT; ++v) printf(" %d", (int)parts[v]);
  return argc > 1 ? MPI_Finalize() : 0;
}
