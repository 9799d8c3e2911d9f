/* EnGPar's interface. The work is in engpar.py. */
#include <stdio.h>
#include <stdlib.h>

#define ENGPAR_MESH_NO_MPI
#include "bridge.h"
#include "cengpar.h"
#include "engpar_mesh.h"

static int64_t result_of(int status, const int64_t *result) {
  if (status == EM_OK) return *result;
  fprintf(stderr, "engpar-mesh: error: %s\n", em_last_error());
  fflush(NULL);
  em_bridge_call("engpar.abort", NULL, 0);
  exit(1);
}

/* The first word is where Python puts the result. */
static _Thread_local int64_t result;
#define RUN(name, ...) result_of(CALL("engpar." name, P(&result), ##__VA_ARGS__), &result)

void cengpar_initialize(void) {
  RUN("initialize");
}

void cengpar_finalize(void) {
  RUN("finalize");
}

void cengpar_setftncommunicator(int comm) {
  RUN("set_communicator", comm);
}

void *cengpar_createEmptyGraph(void) {
  return (void *)(intptr_t)RUN("create_empty_graph");
}

void cengpar_constructVerts(void *graph, bool isHg, const int64_t *verts, const double *weights,
                            int nverts) {
  RUN("construct_verts", P(graph), isHg, P(verts), P(weights), nverts);
}

int cengpar_constructEdges(void *graph, const int64_t *edges, const int32_t *degs,
                           const double *weights, const int64_t *pins, int nedges, int npins) {
  return (int)RUN("construct_edges", P(graph), P(edges), P(degs), P(weights), P(pins), nedges,
                  npins);
}

void cengpar_constructGhosts(void *graph, const int64_t *verts, const int32_t *owners,
                             int nghosts) {
  RUN("construct_ghosts", P(graph), P(verts), P(owners), nghosts);
}

void cengpar_checkValidity(void *graph) {
  RUN("check_validity", P(graph));
}

void cengpar_destroyGraph(void *graph) {
  RUN("destroy_graph", P(graph));
}

void cengpar_loadFromFile(void *graph, const char *fileName) {
  RUN("load_from_file", P(graph), P(fileName));
}

void cengpar_saveToFile(void *graph, const char *fileName) {
  RUN("save_to_file", P(graph), P(fileName));
}

void cengpar_evaluatePartition(void *graph) {
  RUN("evaluate_partition", P(graph));
}

void *cengpar_createDiffusiveInput(void *graph, double stepfactor) {
  return (void *)(intptr_t)RUN("create_diffusive_input", P(graph), P(&stepfactor));
}

void cengpar_addPriority(void *input, int etype, double tol) {
  RUN("add_priority", P(input), etype, P(&tol));
}

void cengpar_setCutGrowthFactor(void *input, double factor) {
  RUN("set_cut_growth_factor", P(input), P(&factor));
}

void cengpar_balanceGhosts(void *input, bool enable) {
  RUN("balance_ghosts", P(input), enable);
}

void cengpar_balance(void *input, int verbosity) {
  RUN("balance", P(input), verbosity);
}

void *cengpar_createGlobalSplitInput(void *graph, int smallComm, int largeComm, bool isOrig,
                                     double tol, int edgeType) {
  return (void *)(intptr_t)RUN("create_global_split_input", P(graph), smallComm, largeComm, isOrig,
                               P(&tol), edgeType);
}

void *cengpar_createLocalSplitInput(void *graph, int smallComm, int largeComm, bool isOrig,
                                    int splitFactor, double tol, const int32_t *ranks,
                                    int edgeType) {
  return (void *)(intptr_t)RUN("create_local_split_input", P(graph), smallComm, largeComm, isOrig,
                               splitFactor, P(&tol), P(ranks), edgeType);
}

void cengpar_split(void *input, const char *splitMethod) {
  RUN("split", P(input), P(splitMethod));
}

void cengpar_getPartition(void *graph, int64_t *verts, int32_t *parts, int nverts) {
  RUN("get_partition", P(graph), P(verts), P(parts), nverts);
}

int cengpar_isValid(void *graph) {
  return (int)RUN("is_valid", P(graph));
}

int64_t cengpar_count(void *graph, const char *what, int etype) {
  return RUN("count", P(graph), P(what), etype);
}

void cengpar_setCoords(void *graph, const double *coords) {
  RUN("set_coords", P(graph), P(coords));
}

void *cengpar_createBinGraph(const char *fileName) {
  return (void *)(intptr_t)RUN("create_bin_graph", P(fileName));
}

int cengpar_rank(void) {
  return (int)RUN("rank");
}

int cengpar_size(void) {
  return (int)RUN("size");
}
