/* Scotch's and PT-Scotch's mapping calls. The work is in scotch.py, which may hand a call back.
 *
 * No header of Scotch's is needed, so one build serves any version and either width: a SCOTCH_Num
 * is passed on in the whole word that it came in. */
#define _GNU_SOURCE
#include "dropin.h"

typedef intptr_t Num;
enum { FAILED = 1, LEFT_TO_SCOTCH = -1 };

static int64_t seed;
/* Until Python has seen a call, it knows no mapping. */
static int has_started;
/* Scotch's calls call each other, and would come back here. */
static _Thread_local int is_inside_scotch;

/* The library that has this symbol. A host may open Scotch late, and for one of its parts alone. */
static void *library_with(const char *symbol, const void *caller) {
  void *found = dlsym(scope_of(caller), symbol);
  for (struct link_map *object = _r_debug.r_map; object && !found; object = object->l_next)
    found = dlsym(scope_of(object->l_ld), symbol);
  if (!found)
    fprintf(stderr, "engpar-mesh: error: the drop-in needs Scotch itself, as a shared library\n");
  return found ? scope_of(found) : NULL;
}

static int is_parallel(const char *name) { return !strncmp(name, "SCOTCH_d", 8); }

static void *scotch_for(const char *name, const void *caller) {
  return library_with(is_parallel(name) ? "SCOTCH_dgraphData" : "SCOTCH_graphData", caller);
}

/* Scotch answers at once for one part, so Python need not start. */
static int is_one_part(const char *name, void *scotch, void *graph, Num nparts) {
  if ((int32_t)nparts != 1 || !is_logging()) return (int32_t)nparts == 1;
  void (*get)(void *, ...) = dlsym(scotch, "SCOTCH_dgraphData"), *no = NULL;
  intptr_t comm = 0;
  if (is_parallel(name))
    get(graph, no, no, no, no, no, no, no, no, no, no, no, no, no, no, no, &comm);
  if (!is_parallel(name) || rank_in(&comm, 0, scotch) == 0)
    fprintf(stderr, "engpar-mesh: %s: left to Scotch: there is 1 part\n", name);
  return 1;
}

/* An architecture with no name is empty, and cannot be asked. */
static Num size_of(void *scotch, void *arch) {
  const char *kind = ((const char *(*)(void *))dlsym(scotch, "SCOTCH_archName"))(arch);
  return kind && *kind ? ((Num(*)(void *))dlsym(scotch, "SCOTCH_archSize"))(arch) : 0;
}

#define ONE_OF(nparts) is_one_part(name, scotch, graph, nparts)

/* `parameters` and `arguments` are in brackets, and the words for Python follow them. */
#define SERVE(call, is_for_scotch, parameters, arguments, ...)                                   \
  int SCOTCH_##call parameters {                                                                 \
    const char *name = "SCOTCH_" #call;                                                          \
    void *scotch = scotch_for(name, CALLER);                                                     \
    int64_t code = LEFT_TO_SCOTCH;                                                               \
    if (!scotch) return FAILED;                                                                  \
    if (!is_inside_scotch && !(is_for_scotch)) {                                                 \
      has_started = 1;                                                                           \
      if (!has_run(CALL("scotch.serve", P(&code), P(name), P(scotch), seed, __VA_ARGS__)))       \
        return FAILED;                                                                           \
    }                                                                                            \
    if (code != LEFT_TO_SCOTCH) return (int)code;                                                \
    ++is_inside_scotch;                                                                          \
    code = ((int(*) parameters)dlsym(scotch, name))arguments;                                    \
    --is_inside_scotch;                                                                          \
    return (int)code;                                                                            \
  }

#define MAP(call, Target, is_for_scotch)                                                         \
  SERVE(call, is_for_scotch, (void *graph, Target target, void *strategy, void *parts),          \
        (graph, target, strategy, parts), P(graph), P(target), P(strategy), P(parts))

MAP(graphMap, void *, ONE_OF(size_of(scotch, target)))
MAP(graphMapFixed, void *, ONE_OF(size_of(scotch, target)))
MAP(dgraphMap, void *, ONE_OF(size_of(scotch, target)))
MAP(graphPart, Num, ONE_OF(target))
MAP(graphPartFixed, Num, ONE_OF(target))
MAP(dgraphPart, Num, ONE_OF(target))

#define REMAP(call, Target, is_for_scotch)                                                       \
  SERVE(call, is_for_scotch,                                                                     \
        (void *graph, Target target, void *old, double price, void *sizes, void *strategy,       \
         void *parts),                                                                           \
        (graph, target, old, price, sizes, strategy, parts), P(graph), P(target), P(strategy),   \
        P(parts), P(old), P(&price), P(sizes))

REMAP(graphRemap, void *, ONE_OF(size_of(scotch, target)))
REMAP(graphRemapFixed, void *, ONE_OF(size_of(scotch, target)))
REMAP(graphRepart, Num, ONE_OF(target))
REMAP(graphRepartFixed, Num, ONE_OF(target))

/* The same in steps, with a mapping that holds the architecture and the parts. */

#define INIT(call)                                                                               \
  SERVE(call, !has_started && ONE_OF(size_of(scotch, arch)),                                             \
        (void *graph, void *mapping, void *arch, void *parts), (graph, mapping, arch, parts),    \
        P(graph), P(mapping), P(arch), P(&parts))
/* It returns nothing, and its callers ignore the int. */
#define EXIT(call) \
  SERVE(call, !has_started, (void *graph, void *mapping), (graph, mapping), P(graph), P(mapping))
#define USE(call)                                                                                \
  SERVE(call, !has_started, (void *graph, void *mapping, void *other), (graph, mapping, other),  \
        P(graph), P(mapping), P(other))
#define RECOMPUTE(call)                                                                          \
  SERVE(call, !has_started,                                                                      \
        (void *graph, void *mapping, void *old, double price, void *sizes, void *strategy),      \
        (graph, mapping, old, price, sizes, strategy), P(graph), P(mapping), P(strategy),        \
        P(old), P(&price), P(sizes))

INIT(graphMapInit)
INIT(dgraphMapInit)
EXIT(graphMapExit)
EXIT(dgraphMapExit)
USE(graphMapCompute)
USE(graphMapFixedCompute)
USE(dgraphMapCompute)
RECOMPUTE(graphRemapCompute)
RECOMPUTE(graphRemapFixedCompute)

/* PT-Scotch keeps a distributed mapping in a form of its own, and so cannot describe ours. */

#define EACH_16(F) F(a), F(b), F(c), F(d), F(e), F(f), F(g), F(h), F(i), F(j), F(k), F(l), F(m), \
                   F(n), F(o), F(p)

USE(dgraphMapSave)
USE(dgraphMapView)
SERVE(dgraphMapStat, !has_started, (EACH_16(PARAMETER)), (EACH_16(ITSELF)), EACH_16(P))

void SCOTCH_randomSeed(Num value) {
  void *scotch = scotch_for(__func__, CALLER);
  seed = value;
  if (scotch) ((void (*)(Num))dlsym(scotch, __func__))(value);
}

void SCOTCH_contextRandomSeed(void *context, Num value) {
  void *scotch = scotch_for(__func__, CALLER);
  seed = value;
  if (scotch) ((void (*)(void *, Num))dlsym(scotch, __func__))(context, value);
}
