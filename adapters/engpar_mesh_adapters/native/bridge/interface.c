/* Our own interface. The work is in graphs.py, parts.py and data.py. */
#define ENGPAR_MESH_NO_MPI
#include "bridge.h"
#include "engpar_mesh.h"

int em_from_mesh_f(int comm, int primary, int index_base, int n_points, const int64_t *point_ids,
                   int n_coords, const double *coords, int n_cells, const int64_t *cell_ids,
                   const int32_t *cell_types, const int32_t *nodes, int n_weighted_types,
                   const int32_t *weighted_types, const double *type_weights, const int32_t *owners,
                   const char *edge_types, em_graph *graph) {
  return CALL("graphs.from_mesh", comm, primary, index_base, n_points, P(point_ids), n_coords,
              P(coords), n_cells, P(cell_ids), P(cell_types), P(nodes), n_weighted_types,
              P(weighted_types), P(type_weights), P(owners), P(edge_types), P(graph));
}

int em_create_empty_graph_f(int comm, em_graph *graph) {
  return CALL("graphs.create_empty_graph", comm, P(graph));
}

int em_construct_verts(em_graph graph, int is_hypergraph, int n, const int64_t *ids, int n_weights,
                       const double *weights) {
  return CALL("graphs.construct_verts", P(graph), is_hypergraph, n, P(ids), n_weights, P(weights));
}

int em_construct_edges(em_graph graph, int n, const int64_t *ids, const int32_t *degrees,
                       const int64_t *pins, const double *weights, int *edge_type) {
  return CALL("graphs.construct_edges", P(graph), n, P(ids), P(degrees), P(pins), P(weights),
              P(edge_type));
}

int em_construct_ghosts(em_graph graph, int n, const int64_t *ids, const int32_t *owners) {
  return CALL("graphs.construct_ghosts", P(graph), n, P(ids), P(owners));
}

int em_check_validity(em_graph graph) {
  return CALL("graphs.check_validity", P(graph));
}

int em_set_weights(em_graph graph, int criterion, int n_weights, const double *weights) {
  return CALL("graphs.set_weights", P(graph), criterion, n_weights, P(weights));
}

int em_destroy_graph(em_graph *graph) {
  return CALL("graphs.destroy_graph", P(graph));
}

int em_count_vertices(em_graph graph, int *n_owned, int *n_ghosts, int64_t *n_global,
                      int *n_edge_types) {
  return CALL("graphs.count_vertices", P(graph), P(n_owned), P(n_ghosts), P(n_global),
              P(n_edge_types));
}

int em_count_edges(em_graph graph, int edge_type, int *n_edges, int *n_pins, int64_t *n_global) {
  return CALL("graphs.count_edges", P(graph), edge_type, P(n_edges), P(n_pins), P(n_global));
}

int em_get_vertices(em_graph graph, int64_t *ids, double *weights) {
  return CALL("graphs.get_vertices", P(graph), P(ids), P(weights));
}

int em_get_ghosts(em_graph graph, int64_t *ids, int32_t *owners) {
  return CALL("graphs.get_ghosts", P(graph), P(ids), P(owners));
}

int em_get_edges(em_graph graph, int edge_type, int64_t *ids, int32_t *degrees, int64_t *pins,
                 double *weights, int32_t *owners) {
  return CALL("graphs.get_edges", P(graph), edge_type, P(ids), P(degrees), P(pins), P(weights),
              P(owners));
}

int em_local_index(em_graph graph, int n, const int64_t *ids, int index_base, int32_t *rows) {
  return CALL("graphs.local_index", P(graph), n, P(ids), index_base, P(rows));
}

int em_add_priority(em_graph graph, int criterion, int n, const double *tolerances) {
  return CALL("parts.add_priority", P(graph), criterion, n, P(tolerances));
}

int em_set_number(em_graph graph, const char *name, double value) {
  return CALL("parts.set_number", P(graph), P(name), P(&value));
}

int em_set_text(em_graph graph, const char *name, const char *value) {
  return CALL("parts.set_text", P(graph), P(name), P(value));
}

int em_set_targets(em_graph graph, int nparts, int n_columns, const double *shares) {
  return CALL("parts.set_targets", P(graph), nparts, n_columns, P(shares));
}

int em_set_fixed(em_graph graph, const int32_t *parts) {
  return CALL("parts.set_fixed", P(graph), P(parts));
}

int em_set_sizes(em_graph graph, const double *sizes) {
  return CALL("parts.set_sizes", P(graph), P(sizes));
}

int em_clear_goals(em_graph graph) {
  return CALL("parts.clear_goals", P(graph));
}

int em_partition(em_graph graph, int nparts, int32_t *parts, int *met) {
  return CALL("parts.partition", P(graph), nparts, P(parts), P(met));
}

int em_balance(em_graph graph, int nparts, int32_t *parts, int *met) {
  return CALL("parts.balance", P(graph), nparts, P(parts), P(met));
}

int em_evaluate(em_graph graph, int nparts, const int32_t *parts) {
  return CALL("parts.evaluate", P(graph), nparts, P(parts));
}

int em_get_measure(em_graph graph, const char *name, int criterion, double *value) {
  return CALL("parts.get_measure", P(graph), P(name), criterion, P(value));
}

int em_get_loads(em_graph graph, int criterion, double *loads) {
  return CALL("parts.get_loads", P(graph), criterion, P(loads));
}

int em_get_report(em_graph graph, int size, char *text) {
  return CALL("parts.get_report", P(graph), size, P(text));
}

int em_nested_dissection(em_graph graph, int edge_type, int64_t *positions) {
  return CALL("parts.nested_dissection", P(graph), edge_type, P(positions));
}

int em_update_ghosts(em_graph graph, int on, int data_type, int width, void *values) {
  return CALL("data.update_ghosts", P(graph), on, data_type, width, P(values));
}

int em_accumulate(em_graph graph, int on, int data_type, int width, int op, void *values) {
  return CALL("data.accumulate", P(graph), on, data_type, width, op, P(values));
}

int em_lookup(em_graph graph, int on, int data_type, int width, const void *values, int n,
              const int64_t *ids, void *found) {
  return CALL("data.lookup", P(graph), on, data_type, width, P(values), n, P(ids), P(found));
}

int em_migrate(em_graph graph, const int32_t *parts, em_graph *moved) {
  return CALL("data.migrate", P(graph), P(parts), P(moved));
}

int em_migrate_data(em_graph moved, int on, int data_type, int width, const void *old_values,
                    void *new_values) {
  return CALL("data.migrate_data", P(moved), on, data_type, width, P(old_values), P(new_values));
}
