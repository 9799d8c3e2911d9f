/* ParMETIS's and METIS's entry points. The work is in dropin.py.
 *
 * Every argument is a pointer. The build defines IDX_TYPE, REAL_WIDTH and METIS_OPTIONS. */
#define _GNU_SOURCE
#include "dropin.h"

enum { METIS_OK = 1, METIS_ERROR = -4, NONE = -1 };
typedef IDX_TYPE idx_t;

/* The places of a call's arguments. A serial call has a count, and a parallel one a vtxdist. */
typedef struct {
  int count, offsets, nparts, objective, part, n_nodes, node_part, comm;
} Places;

static const Places GRAPH = {0, 2, 7, 11, 12, NONE, NONE, NONE},
                    DUAL = {0, 2, 7, 10, 11, 1, 12, NONE}, NODAL = {0, 2, 6, 9, 10, 1, 11, NONE},
                    KWAY = {0, 1, 8, 12, 13, NONE, NONE, 14},
                    GEOM_KWAY = {0, 1, 10, 14, 15, NONE, NONE, 16},
                    ADAPTIVE = {0, 1, 9, 14, 15, NONE, NONE, 16},
                    OTHER = {NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE};

static int is_count(int64_t value, int64_t least) { return least <= value && value <= INT32_MAX; }

/* Solvers often ask for one part, which is not worth starting Python for. Returns 0 to leave the
 * call to Python. A rank cannot do that alone, so a parallel call looks only at what all share. */
static int gave_one_part(const char *name, const Places *at, idx_t **given, int rank) {
  const idx_t *counts = given[at->count], *offsets = given[at->offsets];
  int is_parallel = at->comm != NONE, has_nodes = at->n_nodes != NONE;
  if (!counts || rank < 0 || (!is_parallel && !(offsets && given[at->part]))) return 0;
  if (has_nodes && !(given[at->n_nodes] && given[at->node_part])) return 0;
  idx_t count = is_parallel ? counts[rank + 1] - counts[rank] : *counts;
  idx_t n_nodes = has_nodes ? *given[at->n_nodes] : 0, base = is_parallel ? *counts : *offsets;
  /* Indices of another width would not start at 0 or 1, or would fall. */
  if (base < 0 || base > 1 || !is_count(n_nodes, 0)) return 0;
  if (is_parallel ? !is_count(counts[1], base + 1) : !is_count(count, 0)) return 0;
  for (idx_t i = 0; !is_parallel && i < count; ++i)
    if (!is_count(offsets[i + 1], offsets[i])) return 0;
  for (idx_t i = 0; given[at->part] && i < count; ++i) given[at->part][i] = base;
  for (idx_t i = 0; i < n_nodes; ++i) given[at->node_part][i] = base;
  if (given[at->objective]) *given[at->objective] = 0;
  if (rank == 0 && is_logging()) fprintf(stderr, "engpar-mesh: %s: 1 part\n", name);
  return 1;
}

static int serve(const char *name, int is_fortran, const Places *at, void *caller, idx_t **given,
                 int count) {
  void *scope = scope_of(caller);
  if (at->nparts != NONE && given[at->nparts] && *given[at->nparts] == 1) {
    int rank = at->comm == NONE ? 0 : rank_in(given[at->comm], is_fortran, scope);
    if (gave_one_part(name, at, given, rank)) return METIS_OK;
  }
  int64_t code;
  int status = CALL("dropin.serve", P(&code), P(name), is_fortran, 8 * sizeof(idx_t), REAL_WIDTH,
                    P(METIS_OPTIONS), P(scope), P(given), count);
  return has_run(status) ? (int)code : METIS_ERROR;
}

#define EACH_5(F) F(a), F(b), F(c), F(d), F(e)
#define EACH_8(F) EACH_5(F), F(f), F(g), F(h)
#define EACH_12(F) EACH_8(F), F(i), F(j), F(k), F(l)
#define EACH_13(F) EACH_12(F), F(m)
#define EACH_15(F) EACH_13(F), F(n), F(o)
#define EACH_17(F) EACH_15(F), F(p), F(q)

#define ENTRY(symbol, name, is_fortran, count, places)                                     \
  int symbol(EACH_##count(PARAMETER)) {                                                    \
    idx_t *given[] = {EACH_##count(ITSELF)};                                               \
    return serve(#name, is_fortran, &places, CALLER, given, count);                        \
  }

/* The C name, and the spellings that Fortran compilers use. */
#define SERVE(name, upper, lower, ...)                                                     \
  ENTRY(name, name, 0, __VA_ARGS__) ENTRY(upper, name, 1, __VA_ARGS__)                     \
  ENTRY(lower, name, 1, __VA_ARGS__) ENTRY(lower##_, name, 1, __VA_ARGS__)                 \
  ENTRY(lower##__, name, 1, __VA_ARGS__)

SERVE(ParMETIS_V3_PartKway, PARMETIS_V3_PARTKWAY, parmetis_v3_partkway, 15, KWAY)
SERVE(ParMETIS_V3_PartGeomKway, PARMETIS_V3_PARTGEOMKWAY, parmetis_v3_partgeomkway, 17, GEOM_KWAY)
SERVE(ParMETIS_V3_PartGeom, PARMETIS_V3_PARTGEOM, parmetis_v3_partgeom, 5, OTHER)
SERVE(ParMETIS_V3_RefineKway, PARMETIS_V3_REFINEKWAY, parmetis_v3_refinekway, 15, KWAY)
SERVE(ParMETIS_V3_AdaptiveRepart, PARMETIS_V3_ADAPTIVEREPART, parmetis_v3_adaptiverepart, 17,
      ADAPTIVE)
SERVE(ParMETIS_V3_Mesh2Dual, PARMETIS_V3_MESH2DUAL, parmetis_v3_mesh2dual, 8, OTHER)
SERVE(ParMETIS_V3_PartMeshKway, PARMETIS_V3_PARTMESHKWAY, parmetis_v3_partmeshkway, 15, KWAY)
SERVE(ParMETIS_V3_NodeND, PARMETIS_V3_NODEND, parmetis_v3_nodend, 8, OTHER)
SERVE(ParMETIS_V32_NodeND, PARMETIS_V32_NODEND, parmetis_v32_nodend, 15, OTHER)
SERVE(ParMETIS_SerialNodeND, PARMETIS_SERIALNODEND, parmetis_serialnodend, 8, OTHER)
SERVE(METIS_PartGraphKway, METIS_PARTGRAPHKWAY, metis_partgraphkway, 13, GRAPH)
SERVE(METIS_PartGraphRecursive, METIS_PARTGRAPHRECURSIVE, metis_partgraphrecursive, 13, GRAPH)
SERVE(METIS_PartMeshDual, METIS_PARTMESHDUAL, metis_partmeshdual, 13, DUAL)
SERVE(METIS_PartMeshNodal, METIS_PARTMESHNODAL, metis_partmeshnodal, 12, NODAL)
