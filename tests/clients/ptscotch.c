/* A grid on PT-Scotch: numbered from 1, with an empty first rank, room for more vertices on each,
 * and gaps between the rows. It is mapped at once, and then in steps with no array for the parts. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

#include <ptscotch.h>

enum { SIDE = 24, N = SIDE * SIDE, SPARE = 7 };

static int rank, size;

static int first_of(int owner) { return owner ? N * (owner - 1) / (size - 1) : 0; }

static SCOTCH_Num number_of(int vertex) {
  int owner = 1;
  while (vertex >= first_of(owner + 1)) ++owner;
  return 1 + vertex + SPARE * owner;
}

static void show(const char *name, const SCOTCH_Num *values, int count) {
  static char line[8 * N];
  int end = sprintf(line, "%d %s:", rank, name);
  for (int i = 0; i < count; ++i) end += sprintf(line + end, " %d", (int)values[i]);
  sprintf(line + end, "\n");
  fputs(line, stdout);
  fflush(stdout);
}

int main(void) {
  int level, failed = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int first = first_of(rank), count = first_of(rank + 1) - first, arcs = 0;
  static SCOTCH_Num begins[N], ends[N], weights[N], targets[5 * N], loads[5 * N], parts[N];
  for (int i = 0; i < count; ++i) {
    int at = first + i, steps[] = {-SIDE, -1, 1, SIDE};
    begins[i] = ends[i] = 1 + 5 * i;
    weights[i] = 1 + at % 3;
    for (int k = 0; k < 4; ++k) {
      int other = at + steps[k], is_across = k == 0 || k == 3;
      if (other < 0 || other >= N || (!is_across && other / SIDE != at / SIDE)) continue;
      targets[ends[i] - 1] = number_of(other);
      loads[ends[i]++ - 1] = 1 + is_across;
      ++arcs;
    }
  }
  SCOTCH_Dgraph graph;
  SCOTCH_Strat strategy;
  SCOTCH_dgraphInit(&graph, MPI_COMM_WORLD);
  failed |= SCOTCH_dgraphBuild(&graph, 1, count, count + SPARE, begins, ends, weights, NULL, arcs,
                               5 * N, targets, NULL, loads);
  failed |= SCOTCH_dgraphCheck(&graph);
  SCOTCH_stratInit(&strategy);
  SCOTCH_stratDgraphMapBuild(&strategy, SCOTCH_STRATSPEED | SCOTCH_STRATBALANCE, size, 5, 0.01);
  failed |= SCOTCH_dgraphPart(&graph, 1, &strategy, parts);
  failed |= SCOTCH_dgraphPart(&graph, 5, &strategy, count ? parts : NULL);
  show("parts", parts, count);

  SCOTCH_Arch arch;
  SCOTCH_Dmapping mapping;
  SCOTCH_Num sizes[] = {2, 3}, links[] = {10, 1}, found[11], by_distance[256];
  SCOTCH_archInit(&arch);
  SCOTCH_archTleaf(&arch, 2, sizes, links);
  failed |= SCOTCH_dgraphMapInit(&graph, &mapping, &arch, NULL);
  failed |= SCOTCH_dgraphMapCompute(&graph, &mapping, &strategy);
  FILE *saved = rank == 1 ? fopen("grid.map", "w") : NULL;
  failed |= SCOTCH_dgraphMapSave(&graph, &mapping, saved);
  failed |= SCOTCH_dgraphMapView(&graph, &mapping, rank ? NULL : stdout);
  failed |= SCOTCH_dgraphMapStat(&graph, &mapping, found, found + 1, found + 2, found + 3, NULL, NULL,
                                 found + 4, found + 5, found + 6, found + 7, by_distance, found + 8,
                                 found + 9, found + 10);
  show("measures", found, 11);
  SCOTCH_dgraphMapExit(&graph, &mapping);
  if (saved) fclose(saved);

  SCOTCH_stratDgraphMap(&strategy, "r{sep=q{strat=hf},seq=r{sep=hf}}");
  failed |= SCOTCH_dgraphPart(&graph, 2, &strategy, parts);
  MPI_Finalize();
  return failed;
}
