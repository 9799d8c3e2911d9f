/* Takes a file, the parts and the runs, and prints the best seconds. The first run includes
 * starting Python and building the graph. The file has
 * int64 counts of vertices and edges, int32 degrees, int64 pins, double edge weights. */
#define _POSIX_C_SOURCE 199309L
#define ENGPAR_MESH_NO_MPI
#include <assert.h>
#include <engpar_mesh.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void *take(FILE *file, size_t size, int64_t count) {
  void *values = malloc(size * count);
  assert(values && fread(values, size, count, file) == (size_t)count);
  return values;
}

int main(int argc, char **argv) {
  assert(argc == 4);
  FILE *file = fopen(argv[1], "rb");
  int64_t *counts = take(file, 8, 2), n_pins = 0;
  int32_t *degrees = take(file, 4, counts[1]), *parts = malloc(4 * counts[0]);
  for (int64_t edge = 0; edge < counts[1]; ++edge) n_pins += degrees[edge];
  int64_t *pins = take(file, 8, n_pins), *ids = malloc(8 * (counts[0] + counts[1]));
  double *weights = take(file, 8, counts[1]), best = 1e9, began = now();
  for (int64_t id = 0; id < counts[0] + counts[1]; ++id) ids[id] = id;

  em_graph g;
  assert(!em_create_empty_graph_f(EM_NO_COMM, &g));
  assert(!em_construct_verts(g, 1, counts[0], ids, 1, NULL));
  assert(!em_construct_edges(g, counts[1], ids, degrees, pins, weights, NULL));
  assert(!em_construct_ghosts(g, 0, NULL, NULL));
  for (int run = atoi(argv[3]); run--; began = now()) {
    assert(!em_partition(g, atoi(argv[2]), parts, NULL));
    if (now() - began < best) best = now() - began;
  }
  printf("%f\n", best);
  return em_destroy_graph(&g);
}
