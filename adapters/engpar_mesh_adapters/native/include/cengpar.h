/* EnGPar's C calls, which its Fortran module and our C++ headers use. A fault aborts the job. */
#ifndef ENGPAR_MESH_CENGPAR_H
#define ENGPAR_MESH_CENGPAR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void cengpar_initialize(void);
void cengpar_finalize(void);
void cengpar_setftncommunicator(int comm);
void *cengpar_createEmptyGraph(void);
void cengpar_constructVerts(void *graph, bool isHg, const int64_t *verts, const double *weights,
                            int nverts);
int cengpar_constructEdges(void *graph, const int64_t *edges, const int32_t *degs,
                           const double *weights, const int64_t *pins, int nedges, int npins);
void cengpar_constructGhosts(void *graph, const int64_t *verts, const int32_t *owners, int nghosts);
void cengpar_checkValidity(void *graph);
void cengpar_destroyGraph(void *graph);
void cengpar_loadFromFile(void *graph, const char *fileName);
void cengpar_saveToFile(void *graph, const char *fileName);
void cengpar_evaluatePartition(void *graph);
void *cengpar_createDiffusiveInput(void *graph, double stepfactor);
void cengpar_addPriority(void *input, int etype, double tol);
void cengpar_setCutGrowthFactor(void *input, double factor);
void cengpar_balanceGhosts(void *input, bool enable);
void cengpar_balance(void *input, int verbosity);
void *cengpar_createGlobalSplitInput(void *graph, int smallComm, int largeComm, bool isOrig,
                                     double tol, int edgeType);
void *cengpar_createLocalSplitInput(void *graph, int smallComm, int largeComm, bool isOrig,
                                    int splitFactor, double tol, const int32_t *ranks,
                                    int edgeType);
void cengpar_split(void *input, const char *splitMethod);
void cengpar_getPartition(void *graph, int64_t *verts, int32_t *parts, int nverts);

/* The rest is for the C++ headers only. engpar_view.py mirrors the structures of a graph. */

/* Row i is entries[offsets[i]] up to entries[offsets[i + 1]]. */
typedef struct {
  int64_t count;
  const int32_t *offsets, *entries;
} cengpar_rows;

typedef struct {
  int64_t n_global, global_pins;
  const int64_t *ids;
  const double *weights;
  cengpar_rows pins, of_vertices, vertex_neighbours, edge_neighbours;
} cengpar_edges;

typedef struct {
  int64_t source, target;
  double amount;
} cengpar_transfer;

/* It stays in place for as long as the graph lives, and every call keeps it up to date. */
typedef struct {
  int64_t is_hypergraph, n_owned, n_held, n_global, n_first_held, n_types, n_transfers;
  const int64_t *ids;
  const int32_t *by_id; /* the local indices in the order of their ids */
  const double *weights;
  const int32_t *owners, *original_owners;
  const double (*coords)[3];
  const cengpar_edges *types;
  const cengpar_transfer *transfers;
} cengpar_view;

typedef struct {
  const int32_t *senders, *offsets;
  const char *bytes;
} cengpar_messages;

__attribute__((noreturn)) void cengpar_fail(const char *cause);
/* Where the communicator's Fortran handle is. It is -1 for the world. */
int *cengpar_communicator(void);
int cengpar_isValid(void *graph);
const cengpar_view *cengpar_viewOf(void *graph);
void *cengpar_createBinGraph(const char *fileName, const char *partFileName);
void cengpar_setCoords(void *graph, const double *coords);
void cengpar_setWeights(void *graph, const double *weights);
void cengpar_setEdgeWeights(void *graph, int etype, const double *weights, int nedges);
void cengpar_removeEdges(void *graph, int etype);
void cengpar_makeUndirected(void *graph);
void cengpar_findNeighbours(void *graph, int etype, bool ofEdges, bool isDistinct);
void cengpar_updateGhosts(void *graph, int64_t *words, int nwords);
void cengpar_repartition(void *graph, const int32_t *ranks);
void cengpar_resetOwnership(void *graph, bool forgetsTransfers);
void cengpar_migrateWeights(void *graph, const int32_t *sources, const int32_t *targets,
                            const double *amounts, int n);
void cengpar_balanceWeights(void *graph, int etype, double tol, int verbosity);
void cengpar_color(void *graph, int etype, bool ofEdges, int32_t *colors);
int cengpar_distanceQueue(void *graph, int etype, int32_t *edges);
void cengpar_partitionArcs(void *graph, int nparts, int32_t *parts);
void cengpar_migrateArcs(void *graph, const int32_t *ranks);
/* Sends n messages, which lie end to end, and returns how many arrived. Those last a phase. */
int cengpar_exchange(int n, const int32_t *ranks, const int64_t *sizes, const char *bytes,
                     cengpar_messages *arrived);

#ifdef __cplusplus
}
#endif
#endif
