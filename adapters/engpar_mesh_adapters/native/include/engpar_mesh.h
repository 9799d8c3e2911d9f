/* engpar-mesh for C and C++. The manual's page "C, C++ and Fortran" has examples.
 *
 * Every call returns EM_OK or an error, whose message em_last_error() has. None exits or aborts.
 * Calls are collective, and fail on all ranks together, unless they are marked local.
 * Arrays are yours: none is kept. One that is marked "or NULL" may be left out.
 * Ranks, parts and edge types count from 0.
 *
 * Define ENGPAR_MESH_NO_MPI to do without mpi.h, and use the _f calls with EM_NO_COMM. */
#ifndef ENGPAR_MESH_H
#define ENGPAR_MESH_H

#include <stdint.h>
#ifndef ENGPAR_MESH_NO_MPI
#include <mpi.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct em_graph_handle *em_graph;

enum { EM_OK, EM_INPUT_ERROR, EM_INVALID_GRAPH, EM_FILE_ERROR, EM_NO_MEMORY, EM_ERROR };
enum { EM_NO_COMM = -1 };
/* Which entities are the graph's vertices. em_from_mesh takes the third added to either. */
enum { EM_POINTS, EM_CELLS, EM_GLOBAL_CONNECTIVITY = 256 };
/* A criterion is one of these, or an edge type. */
enum { EM_VERTICES = -1, EM_VERTICES_AND_GHOSTS = -2 };
enum { EM_DOUBLE, EM_FLOAT, EM_INT32, EM_INT64, EM_BYTE };
enum { EM_SUM, EM_MIN, EM_MAX };
/* VTK's numbers. Corners come first, in VTK's order or its mirror image. */
enum {
  EM_LINE = 3, EM_TRIANGLE = 5, EM_QUAD = 9, EM_TETRA = 10, EM_HEXAHEDRON = 12, EM_WEDGE = 13,
  EM_PYRAMID = 14, EM_LINE3 = 21, EM_TRIANGLE6 = 22, EM_QUAD8 = 23, EM_TETRA10 = 24,
  EM_HEXAHEDRON20 = 25, EM_WEDGE15 = 26, EM_PYRAMID13 = 27, EM_QUAD9 = 28, EM_HEXAHEDRON27 = 29,
  EM_WEDGE18 = 32
};

/* The message of this thread's last call, or "". Local. */
const char *em_last_error(void);

/* ---- Building. The _f calls take a Fortran communicator. ---- */

/* With point_ids, this is the rank's piece. With NULL it is the whole mesh, on one rank or on all.
 * nodes lists each cell's points in turn, as places among these points, from index_base: 0 or 1.
 * With EM_GLOBAL_CONNECTIVITY added to primary, the rank brings any slice of the points and any of
 * the cells, and nodes has point ids. Ids that are NULL count from index_base, in rank order.
 * Cells of the weighted_types weigh type_weights, and others 1.
 * owners has a rank per primary entity. edge_types is a list such as "faces,points".
 * coords, cell_ids, owners and edge_types may be NULL. */
int em_from_mesh_f(int comm, int primary, int index_base, int n_points, const int64_t *point_ids,
                   int n_coords, const double *coords, int n_cells, const int64_t *cell_ids,
                   const int32_t *cell_types, const int32_t *nodes, int n_weighted_types,
                   const int32_t *weighted_types, const double *type_weights,
                   const int32_t *owners, const char *edge_types, em_graph *graph);

int em_create_empty_graph_f(int comm, em_graph *graph);
/* weights has n_weights for each vertex in turn, or is NULL. */
int em_construct_verts(em_graph graph, int is_hypergraph, int n, const int64_t *ids, int n_weights,
                       const double *weights);
/* Every edge that touches an owned vertex. pins are vertex ids. weights or edge_type may be NULL. */
int em_construct_edges(em_graph graph, int n, const int64_t *ids, const int32_t *degrees,
                       const int64_t *pins, const double *weights, int *edge_type);
/* Finishes the graph. With NULL ids on a rank, its ghosts' owners are worked out. */
int em_construct_ghosts(em_graph graph, int n, const int64_t *ids, const int32_t *owners);
int em_check_validity(em_graph graph);
/* New weights for EM_VERTICES, or with n_weights of 1 for an edge type. */
int em_set_weights(em_graph graph, int criterion, int n_weights, const double *weights);
/* Sets *graph to NULL, which may be destroyed again. Local. */
int em_destroy_graph(em_graph *graph);

/* ---- What a rank holds. All are local, and any result may be NULL. ---- */

int em_count_vertices(em_graph graph, int *n_owned, int *n_ghosts, int64_t *n_global,
                      int *n_edge_types);
int em_count_edges(em_graph graph, int edge_type, int *n_edges, int *n_pins, int64_t *n_global);
/* The owned vertices, in the order of all arrays with a row per vertex. */
int em_get_vertices(em_graph graph, int64_t *ids, double *weights);
int em_get_ghosts(em_graph graph, int64_t *ids, int32_t *owners);
int em_get_edges(em_graph graph, int edge_type, int64_t *ids, int32_t *degrees, int64_t *pins,
                 double *weights, int32_t *owners);
/* Each id's row among the owned vertices and then the ghosts, from index_base; or -1. */
int em_local_index(em_graph graph, int n, const int64_t *ids, int index_base, int32_t *rows);

/* ---- Goals, which a graph keeps until they are cleared. All are local. ---- */

/* The next criterion. There is one tolerance, or one for each weight column. */
int em_add_priority(em_graph graph, int criterion, int n, const double *tolerances);
/* "seed", "threads", "migration_cost"; "node_size", the parts on a node; and "connected", an edge
 * type or -1 for any. */
int em_set_number(em_graph graph, const char *name, double value);
/* "effort" and "method". */
int em_set_text(em_graph graph, const char *name, const char *value);
/* n_columns shares for each part in turn. */
int em_set_targets(em_graph graph, int nparts, int n_columns, const double *shares);
/* Per owned vertex: a part or -1; and what moving it costs. */
int em_set_fixed(em_graph graph, const int32_t *parts);
int em_set_sizes(em_graph graph, const double *sizes);
int em_clear_goals(em_graph graph);

/* ---- Parts: a label per owned vertex. nparts of 0 means the number of ranks. ---- */

/* A missed goal is no error: *met, or NULL, says whether there is one. */
int em_partition(em_graph graph, int nparts, int32_t *parts, int *met);
/* Improves parts in place. */
int em_balance(em_graph graph, int nparts, int32_t *parts, int *met);
/* Measures parts, or with NULL the owning ranks. */
int em_evaluate(em_graph graph, int nparts, const int32_t *parts);
/* Of the last of those three calls. A criterion has "imbalance", and an edge type "cut", "volume"
 * and "node_volume". "moved", "extra_pieces" and "empty_parts" ignore it. Local. */
int em_get_measure(em_graph graph, const char *name, int criterion, double *value);
/* For each part in turn, its load in each weight column. Local. */
int em_get_loads(em_graph graph, int criterion, double *loads);
/* The table, and the reason for a miss, cut to size bytes with the final NUL. Local. */
int em_get_report(em_graph graph, int size, char *text);
/* Per owned vertex, its place from 0 in a fill-reducing order. */
int em_nested_dissection(em_graph graph, int edge_type, int64_t *positions);

/* ---- Data: rows of `width` values of a data_type, on EM_VERTICES or on an edge type. ---- */

/* In place, on the owned vertices and then the ghosts, or on the held edges. These two talk to
 * neighbours only, so a fault is an error only on its rank and those beside it. */
int em_update_ghosts(em_graph graph, int on, int data_type, int width, void *values);
int em_accumulate(em_graph graph, int on, int data_type, int width, int op, void *values);
/* The owners' rows of values, for any n ids. */
int em_lookup(em_graph graph, int on, int data_type, int width, const void *values, int n,
              const int64_t *ids, void *found);
/* A new graph with each owned vertex on the rank that parts names. It has the old one's goals, but
 * for fixed and sizes. The old graph stays valid until it is destroyed. */
int em_migrate(em_graph graph, const int32_t *parts, em_graph *moved);
/* From a row per owned vertex or held edge of the graph before, to the same for moved. */
int em_migrate_data(em_graph moved, int on, int data_type, int width, const void *old_values,
                    void *new_values);

#ifndef ENGPAR_MESH_NO_MPI
static inline int em_create_empty_graph(MPI_Comm comm, em_graph *graph) {
  return em_create_empty_graph_f(MPI_Comm_c2f(comm), graph);
}

static inline int em_from_mesh(MPI_Comm comm, int primary, int index_base, int n_points,
                               const int64_t *point_ids, int n_coords, const double *coords,
                               int n_cells, const int64_t *cell_ids, const int32_t *cell_types,
                               const int32_t *nodes, int n_weighted_types,
                               const int32_t *weighted_types, const double *type_weights,
                               const int32_t *owners, const char *edge_types, em_graph *graph) {
  return em_from_mesh_f(MPI_Comm_c2f(comm), primary, index_base, n_points, point_ids, n_coords,
                        coords, n_cells, cell_ids, cell_types, nodes, n_weighted_types,
                        weighted_types, type_weights, owners, edge_types, graph);
}
#endif

#ifdef __cplusplus
}
#endif
#endif
