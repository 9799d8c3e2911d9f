/* The two-part mesh, from each rank's own cells. Run it on two ranks. */
#include <engpar_mesh.h>
#include <stdio.h>

static int rank;

static void check(int status) {
  if (status == EM_OK) return;
  fprintf(stderr, "%s\n", em_last_error());
  MPI_Abort(MPI_COMM_WORLD, status);
}

#define SHOW(name, n, values)                                                  \
  do {                                                                         \
    char line[200];                                                            \
    int at = sprintf(line, "%d %s:", rank, name);                              \
    for (int i = 0; i < (n); ++i)                                              \
      at += sprintf(line + at, " %g", (double)(values)[i]);                    \
    sprintf(line + at, "\n");                                                  \
    fputs(line, stdout);                                                       \
  } while (0)

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  /* Each rank has three cells. Their nodes are places among its own points. */
  const int n_points[2] = {5, 6};
  const int64_t point_ids[2][6] = {{0, 1, 2, 3, 4}, {2, 3, 4, 5, 6, 7}};
  const int32_t owners[2][6] = {{0, 0, 0, 1, 1}, {0, 1, 1, 1, 1, 1}};
  const int64_t cell_ids[2][3] = {{0, 1, 2}, {3, 4, 5}};
  const int32_t types[2][3] = {{EM_TRIANGLE, EM_TRIANGLE, EM_TRIANGLE},
                               {EM_QUAD, EM_TRIANGLE, EM_TRIANGLE}};
  const int32_t nodes[2][10] = {{0, 2, 1, 1, 2, 4, 1, 4, 3}, {0, 3, 4, 2, 2, 4, 5, 1, 2, 5}};
  const int32_t weighted_types[] = {EM_TRIANGLE, EM_QUAD};
  const double type_weights[] = {1, 2};

  em_graph g;
  check(em_from_mesh(MPI_COMM_WORLD, EM_POINTS, 0, n_points[rank], point_ids[rank], 0, NULL, 3,
                     cell_ids[rank], types[rank], nodes[rank], 2, weighted_types, type_weights,
                     owners[rank], NULL, &g));
  check(em_check_validity(g));

  int n_owned, n_ghosts, n_edges, n_pins;
  int64_t vertices[8], ghosts[8], edges[6], pins[19];
  int32_t ghost_owners[8], degrees[6];
  double weights[8], edge_weights[6];
  check(em_count_vertices(g, &n_owned, &n_ghosts, NULL, NULL));
  check(em_count_edges(g, 0, &n_edges, &n_pins, NULL));
  check(em_get_vertices(g, vertices, weights));
  check(em_get_edges(g, 0, edges, degrees, pins, edge_weights, NULL));
  check(em_get_ghosts(g, ghosts, ghost_owners));
  SHOW("vertices", n_owned, vertices);
  SHOW("vertex weights", n_owned, weights);
  SHOW("edges", n_edges, edges);
  SHOW("edge weights", n_edges, edge_weights);
  SHOW("degrees", n_edges, degrees);
  SHOW("pins", n_pins, pins);
  SHOW("ghost vertices", n_ghosts, ghosts);
  SHOW("ghost owners", n_ghosts, ghost_owners);

  /* Even out the points, and take a field along to the new owners and their ghosts. */
  const double tolerance = 1.05;
  int32_t parts[8];
  double u[8], moved_u[8];
  em_graph moved;
  for (int i = 0; i < n_owned; ++i) u[i] = 10.0 * (double)vertices[i];
  check(em_add_priority(g, EM_VERTICES, 1, &tolerance));
  check(em_partition(g, 0, parts, NULL));
  check(em_migrate(g, parts, &moved));
  check(em_migrate_data(moved, EM_VERTICES, EM_DOUBLE, 1, u, moved_u));
  check(em_update_ghosts(moved, EM_VERTICES, EM_DOUBLE, 1, moved_u));
  check(em_count_vertices(moved, &n_owned, &n_ghosts, NULL, NULL));
  check(em_get_vertices(moved, vertices, NULL));
  check(em_get_ghosts(moved, vertices + n_owned, NULL));
  SHOW("now owned", n_owned, vertices);
  SHOW("now held", n_owned + n_ghosts, vertices);
  SHOW("u", n_owned + n_ghosts, moved_u);

  check(em_destroy_graph(&g));
  check(em_destroy_graph(&moved));
  return MPI_Finalize();
}
