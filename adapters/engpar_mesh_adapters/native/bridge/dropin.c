/* ParMETIS's and METIS's entry points. The work is in dropin.py.
 *
 * Every argument is a pointer, so only their number matters here. The build defines IDX_WIDTH,
 * REAL_WIDTH and METIS_MINOR. */
#include <stdio.h>

#define ENGPAR_MESH_NO_MPI
#include "bridge.h"
#include "engpar_mesh.h"

enum { METIS_ERROR = -4 };

/* Python prints the cause of bad input, once. What is left to print here is that it did not run. */
static int code_of(int status, const int64_t *code) {
  if (status == EM_OK) return (int)*code;
  fprintf(stderr, "engpar-mesh: error: %s\n", em_last_error());
  return METIS_ERROR;
}

#define EACH_5(F) F(a), F(b), F(c), F(d), F(e)
#define EACH_8(F) EACH_5(F), F(f), F(g), F(h)
#define EACH_12(F) EACH_8(F), F(i), F(j), F(k), F(l)
#define EACH_13(F) EACH_12(F), F(m)
#define EACH_15(F) EACH_13(F), F(n), F(o)
#define EACH_17(F) EACH_15(F), F(p), F(q)
#define PARAMETER(name) void *name

#define ENTRY(symbol, name, is_fortran, count)                                             \
  int symbol(EACH_##count(PARAMETER)) {                                                    \
    int64_t code;                                                                          \
    return code_of(CALL("dropin.serve", P(&code), P(#name), is_fortran, IDX_WIDTH,         \
                        REAL_WIDTH, METIS_MINOR, EACH_##count(P)), &code);                 \
  }

/* The C name, and the spellings that Fortran compilers use. */
#define SERVE(name, upper, lower, count)                                                   \
  ENTRY(name, name, 0, count) ENTRY(upper, name, 1, count) ENTRY(lower, name, 1, count)    \
  ENTRY(lower##_, name, 1, count) ENTRY(lower##__, name, 1, count)

SERVE(ParMETIS_V3_PartKway, PARMETIS_V3_PARTKWAY, parmetis_v3_partkway, 15)
SERVE(ParMETIS_V3_PartGeomKway, PARMETIS_V3_PARTGEOMKWAY, parmetis_v3_partgeomkway, 17)
SERVE(ParMETIS_V3_PartGeom, PARMETIS_V3_PARTGEOM, parmetis_v3_partgeom, 5)
SERVE(ParMETIS_V3_RefineKway, PARMETIS_V3_REFINEKWAY, parmetis_v3_refinekway, 15)
SERVE(ParMETIS_V3_AdaptiveRepart, PARMETIS_V3_ADAPTIVEREPART, parmetis_v3_adaptiverepart, 17)
SERVE(ParMETIS_V3_Mesh2Dual, PARMETIS_V3_MESH2DUAL, parmetis_v3_mesh2dual, 8)
SERVE(ParMETIS_V3_PartMeshKway, PARMETIS_V3_PARTMESHKWAY, parmetis_v3_partmeshkway, 15)
SERVE(ParMETIS_V3_NodeND, PARMETIS_V3_NODEND, parmetis_v3_nodend, 8)
SERVE(ParMETIS_V32_NodeND, PARMETIS_V32_NODEND, parmetis_v32_nodend, 15)
SERVE(ParMETIS_SerialNodeND, PARMETIS_SERIALNODEND, parmetis_serialnodend, 8)
SERVE(METIS_PartGraphKway, METIS_PARTGRAPHKWAY, metis_partgraphkway, 13)
SERVE(METIS_PartGraphRecursive, METIS_PARTGRAPHRECURSIVE, metis_partgraphrecursive, 13)
SERVE(METIS_PartMeshDual, METIS_PARTMESHDUAL, metis_partmeshdual, 13)
SERVE(METIS_PartMeshNodal, METIS_PARTMESHNODAL, metis_partmeshnodal, 12)
