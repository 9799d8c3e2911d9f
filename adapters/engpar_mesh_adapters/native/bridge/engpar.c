/* EnGPar's interface. The work is in engpar.py and the modules named after it. */
#include <stdio.h>
#include <stdlib.h>

#define ENGPAR_MESH_NO_MPI
#include "bridge.h"
#include "cengpar.h"
#include "engpar_mesh.h"

void cengpar_fail(const char *cause) {
  fprintf(stderr, "engpar-mesh: error: %s\n", cause);
  fflush(NULL);
  em_bridge_call("engpar.abort", NULL, 0);
  exit(1);
}

static int64_t result_of(int status, const int64_t *result) {
  if (status != EM_OK) cengpar_fail(em_last_error());
  return *result;
}

/* The first word is where Python puts the result. */
static _Thread_local int64_t result;
#define RUN(name, ...) result_of(CALL(name, P(&result), ##__VA_ARGS__), &result)

void cengpar_initialize(void) {
  RUN("engpar.initialize");
}

void cengpar_finalize(void) {
  RUN("engpar.finalize");
}

/* Programs ask for their rank in inner loops, so only the first call goes to Python. */
int *cengpar_communicator(void) {
  static int *_Atomic handle;
  if (!handle) handle = (int *)(intptr_t)RUN("engpar.locate_communicator");
  return handle;
}

void cengpar_setftncommunicator(int comm) {
  *cengpar_communicator() = comm;
}

void *cengpar_createEmptyGraph(void) {
  return (void *)(intptr_t)RUN("engpar.create_empty_graph");
}

void cengpar_constructVerts(void *graph, bool isHg, const int64_t *verts, const double *weights,
                            int nverts) {
  RUN("engpar.construct_verts", P(graph), isHg, P(verts), P(weights), nverts);
}

int cengpar_constructEdges(void *graph, const int64_t *edges, const int32_t *degs,
                           const double *weights, const int64_t *pins, int nedges, int npins) {
  return (int)RUN("engpar.construct_edges", P(graph), P(edges), P(degs), P(weights), P(pins),
                  nedges, npins);
}

void cengpar_constructGhosts(void *graph, const int64_t *verts, const int32_t *owners,
                             int nghosts) {
  RUN("engpar.construct_ghosts", P(graph), P(verts), P(owners), nghosts);
}

void cengpar_checkValidity(void *graph) {
  RUN("engpar.check_validity", P(graph));
}

void cengpar_destroyGraph(void *graph) {
  RUN("engpar.destroy_graph", P(graph));
}

void cengpar_loadFromFile(void *graph, const char *fileName) {
  RUN("engpar.load_from_file", P(graph), P(fileName));
}

void cengpar_saveToFile(void *graph, const char *fileName) {
  RUN("engpar.save_to_file", P(graph), P(fileName));
}

void cengpar_evaluatePartition(void *graph) {
  RUN("engpar_partitioning.evaluate_partition", P(graph));
}

void *cengpar_createDiffusiveInput(void *graph, double stepfactor) {
  return (void *)(intptr_t)RUN("engpar_partitioning.create_diffusive_input", P(graph),
                               P(&stepfactor));
}

void cengpar_addPriority(void *input, int etype, double tol) {
  RUN("engpar_partitioning.add_priority", P(input), etype, P(&tol));
}

void cengpar_setCutGrowthFactor(void *input, double factor) {
  RUN("engpar_partitioning.set_cut_growth_factor", P(input), P(&factor));
}

void cengpar_balanceGhosts(void *input, bool enable) {
  RUN("engpar_partitioning.balance_ghosts", P(input), enable);
}

void cengpar_balance(void *input, int verbosity) {
  RUN("engpar_partitioning.balance", P(input), verbosity);
}

void *cengpar_createGlobalSplitInput(void *graph, int smallComm, int largeComm, bool isOrig,
                                     double tol, int edgeType) {
  return (void *)(intptr_t)RUN("engpar_partitioning.create_global_split_input", P(graph),
                               smallComm, largeComm, isOrig, P(&tol), edgeType);
}

void *cengpar_createLocalSplitInput(void *graph, int smallComm, int largeComm, bool isOrig,
                                    int splitFactor, double tol, const int32_t *ranks,
                                    int edgeType) {
  return (void *)(intptr_t)RUN("engpar_partitioning.create_local_split_input", P(graph),
                               smallComm, largeComm, isOrig, splitFactor, P(&tol), P(ranks),
                               edgeType);
}

void cengpar_split(void *input, const char *splitMethod) {
  RUN("engpar_partitioning.split", P(input), P(splitMethod));
}

void cengpar_getPartition(void *graph, int64_t *verts, int32_t *parts, int nverts) {
  RUN("engpar_partitioning.get_partition", P(graph), P(verts), P(parts), nverts);
}

int cengpar_isValid(void *graph) {
  return (int)RUN("engpar.is_valid", P(graph));
}

const cengpar_view *cengpar_viewOf(void *graph) {
  return (const cengpar_view *)(intptr_t)RUN("engpar.view_of", P(graph));
}

void *cengpar_createBinGraph(const char *fileName, const char *partFileName) {
  return (void *)(intptr_t)RUN("engpar.create_bin_graph", P(fileName), P(partFileName));
}

void cengpar_setCoords(void *graph, const double *coords) {
  RUN("engpar.set_coords", P(graph), P(coords));
}

void cengpar_setWeights(void *graph, const double *weights) {
  RUN("engpar.set_weights", P(graph), P(weights));
}

void cengpar_setEdgeWeights(void *graph, int etype, const double *weights, int nedges) {
  RUN("engpar.set_edge_weights", P(graph), etype, P(weights), nedges);
}

void cengpar_removeEdges(void *graph, int etype) {
  RUN("engpar.remove_edges", P(graph), etype);
}

void cengpar_makeUndirected(void *graph) {
  RUN("engpar.make_undirected", P(graph));
}

void cengpar_findNeighbours(void *graph, int etype, bool ofEdges, bool isDistinct) {
  RUN("engpar.find_neighbours", P(graph), etype, ofEdges, isDistinct);
}

void cengpar_updateGhosts(void *graph, int64_t *words, int nwords) {
  RUN("engpar.update_ghosts", P(graph), P(words), nwords);
}

void cengpar_repartition(void *graph, const int32_t *ranks) {
  RUN("engpar_partitioning.repartition", P(graph), P(ranks));
}

void cengpar_resetOwnership(void *graph, bool forgetsTransfers) {
  RUN("engpar_partitioning.reset_ownership", P(graph), forgetsTransfers);
}

void cengpar_migrateWeights(void *graph, const int32_t *sources, const int32_t *targets,
                            const double *amounts, int n) {
  RUN("engpar_weights.migrate_weights", P(graph), P(sources), P(targets), P(amounts), n);
}

void cengpar_balanceWeights(void *graph, int etype, double tol, int verbosity) {
  RUN("engpar_weights.balance_weights", P(graph), etype, P(&tol), verbosity);
}

void cengpar_color(void *graph, int etype, bool ofEdges, int32_t *colors) {
  RUN("engpar_orders.color", P(graph), etype, ofEdges, P(colors));
}

int cengpar_distanceQueue(void *graph, int etype, int32_t *edges) {
  return (int)RUN("engpar_orders.distance_queue", P(graph), etype, P(edges));
}

void cengpar_partitionArcs(void *graph, int nparts, int32_t *parts) {
  RUN("engpar_vertex_cut.partition_arcs", P(graph), nparts, P(parts));
}

void cengpar_migrateArcs(void *graph, const int32_t *ranks) {
  RUN("engpar_vertex_cut.migrate_arcs", P(graph), P(ranks));
}

int cengpar_exchange(int n, const int32_t *ranks, const int64_t *sizes, const char *bytes,
                     cengpar_messages *arrived) {
  return (int)RUN("engpar_messages.exchange", n, P(ranks), P(sizes), P(bytes), P(arrived));
}
