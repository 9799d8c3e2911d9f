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

/* For the C++ headers only. */
int cengpar_isValid(void *graph);
int64_t cengpar_count(void *graph, const char *what, int etype);
void cengpar_setCoords(void *graph, const double *coords);
void *cengpar_createBinGraph(const char *fileName);
int cengpar_rank(void);
int cengpar_size(void);

#ifdef __cplusplus
}
#endif
#endif
