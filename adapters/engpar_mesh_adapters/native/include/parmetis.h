/* ParMETIS's calls and METIS's partitioning calls, served by engpar-mesh.
 * To use METIS's other calls too, include its own metis.h before this file. */
#ifndef ENGPAR_MESH_PARMETIS_H
#define ENGPAR_MESH_PARMETIS_H

#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

#define PARMETIS_MAJOR_VERSION 4
#define PARMETIS_MINOR_VERSION 0
#define PARMETIS_SUBMINOR_VERSION 3
#define PARMETIS_PSR_COUPLED 1
#define PARMETIS_PSR_UNCOUPLED 2
#define PARMETIS_MTYPE_LOCAL 1
#define PARMETIS_MTYPE_GLOBAL 2
#define PARMETIS_SRTYPE_GREEDY 1
#define PARMETIS_SRTYPE_2PHASE 2
#define PARMETIS_DBGLVL_TIME 1
#define PARMETIS_DBGLVL_INFO 2
#define PARMETIS_DBGLVL_PROGRESS 4
#define PARMETIS_DBGLVL_REFINEINFO 8
#define PARMETIS_DBGLVL_MATCHINFO 16
#define PARMETIS_DBGLVL_RMOVEINFO 32
#define PARMETIS_DBGLVL_REMAP 64

#define IDX_T @IDX_MPI_TYPE@
#define REAL_T @REAL_MPI_TYPE@

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _METIS_H_
#if IDXTYPEWIDTH != @IDX_WIDTH@ || REALTYPEWIDTH != @REAL_WIDTH@
#error "metis.h has other widths than this build; see `engpar-mesh build-native --help`"
#endif
#else
#define IDXTYPEWIDTH @IDX_WIDTH@
#define REALTYPEWIDTH @REAL_WIDTH@
typedef int@IDX_WIDTH@_t idx_t;
typedef @REAL_TYPE@ real_t;

enum { METIS_OK = 1, METIS_ERROR_INPUT = -2, METIS_ERROR_MEMORY = -3, METIS_ERROR = -4 };
enum { METIS_PTYPE_RB, METIS_PTYPE_KWAY };
enum { METIS_OBJTYPE_CUT, METIS_OBJTYPE_VOL };
enum {
@METIS_OPTIONS@
};
#define METIS_NOPTIONS 40

static inline int METIS_SetDefaultOptions(idx_t *options) {
  for (int i = 0; i < METIS_NOPTIONS; ++i) options[i] = -1;
  return METIS_OK;
}

static inline int METIS_Free(void *memory) {
  free(memory);
  return METIS_OK;
}

int METIS_PartGraphKway(idx_t *nvtxs, idx_t *ncon, idx_t *xadj, idx_t *adjncy, idx_t *vwgt,
                        idx_t *vsize, idx_t *adjwgt, idx_t *nparts, real_t *tpwgts, real_t *ubvec,
                        idx_t *options, idx_t *objval, idx_t *part);
int METIS_PartGraphRecursive(idx_t *nvtxs, idx_t *ncon, idx_t *xadj, idx_t *adjncy, idx_t *vwgt,
                             idx_t *vsize, idx_t *adjwgt, idx_t *nparts, real_t *tpwgts,
                             real_t *ubvec, idx_t *options, idx_t *objval, idx_t *part);
int METIS_PartMeshDual(idx_t *ne, idx_t *nn, idx_t *eptr, idx_t *eind, idx_t *vwgt, idx_t *vsize,
                       idx_t *ncommon, idx_t *nparts, real_t *tpwgts, idx_t *options, idx_t *objval,
                       idx_t *epart, idx_t *npart);
int METIS_PartMeshNodal(idx_t *ne, idx_t *nn, idx_t *eptr, idx_t *eind, idx_t *vwgt, idx_t *vsize,
                        idx_t *nparts, real_t *tpwgts, idx_t *options, idx_t *objval, idx_t *epart,
                        idx_t *npart);
#endif

int ParMETIS_V3_PartKway(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *vwgt, idx_t *adjwgt,
                         idx_t *wgtflag, idx_t *numflag, idx_t *ncon, idx_t *nparts, real_t *tpwgts,
                         real_t *ubvec, idx_t *options, idx_t *edgecut, idx_t *part,
                         MPI_Comm *comm);
int ParMETIS_V3_PartGeomKway(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *vwgt, idx_t *adjwgt,
                             idx_t *wgtflag, idx_t *numflag, idx_t *ndims, real_t *xyz, idx_t *ncon,
                             idx_t *nparts, real_t *tpwgts, real_t *ubvec, idx_t *options,
                             idx_t *edgecut, idx_t *part, MPI_Comm *comm);
int ParMETIS_V3_PartGeom(idx_t *vtxdist, idx_t *ndims, real_t *xyz, idx_t *part, MPI_Comm *comm);
int ParMETIS_V3_RefineKway(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *vwgt, idx_t *adjwgt,
                           idx_t *wgtflag, idx_t *numflag, idx_t *ncon, idx_t *nparts,
                           real_t *tpwgts, real_t *ubvec, idx_t *options, idx_t *edgecut,
                           idx_t *part, MPI_Comm *comm);
int ParMETIS_V3_AdaptiveRepart(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *vwgt,
                               idx_t *vsize, idx_t *adjwgt, idx_t *wgtflag, idx_t *numflag,
                               idx_t *ncon, idx_t *nparts, real_t *tpwgts, real_t *ubvec,
                               real_t *itr, idx_t *options, idx_t *edgecut, idx_t *part,
                               MPI_Comm *comm);
int ParMETIS_V3_Mesh2Dual(idx_t *elmdist, idx_t *eptr, idx_t *eind, idx_t *numflag,
                          idx_t *ncommonnodes, idx_t **xadj, idx_t **adjncy, MPI_Comm *comm);
int ParMETIS_V3_PartMeshKway(idx_t *elmdist, idx_t *eptr, idx_t *eind, idx_t *elmwgt,
                             idx_t *wgtflag, idx_t *numflag, idx_t *ncon, idx_t *ncommonnodes,
                             idx_t *nparts, real_t *tpwgts, real_t *ubvec, idx_t *options,
                             idx_t *edgecut, idx_t *part, MPI_Comm *comm);
int ParMETIS_V3_NodeND(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *numflag, idx_t *options,
                       idx_t *order, idx_t *sizes, MPI_Comm *comm);
int ParMETIS_V32_NodeND(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *vwgt, idx_t *numflag,
                        idx_t *mtype, idx_t *rtype, idx_t *p_nseps, idx_t *s_nseps, real_t *ubfrac,
                        idx_t *seed, idx_t *dbglvl, idx_t *order, idx_t *sizes, MPI_Comm *comm);
int ParMETIS_SerialNodeND(idx_t *vtxdist, idx_t *xadj, idx_t *adjncy, idx_t *numflag,
                          idx_t *options, idx_t *order, idx_t *sizes, MPI_Comm *comm);

#ifdef __cplusplus
}
#endif
#endif
