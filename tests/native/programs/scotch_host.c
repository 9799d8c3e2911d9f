/* NO_MPI. Maps a ring in one part, through Scotch's Fortran call, and by a strategy of its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#include <scotch/scotch.h>

enum { N = 24 };
void scotchfgraphpart(SCOTCH_Graph *, SCOTCH_Num *, SCOTCH_Strat *, SCOTCH_Num *, int *);

static void show(const char *name, int status, SCOTCH_Num *parts) {
  int cut = 0;
  for (int i = 0; i < N; ++i) cut += parts[i] != parts[(i + 1) % N];
  printf("0 %s: %d %d %d\n", name, status, cut, !!dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
}

int main(void) {
  SCOTCH_Num starts[N + 1], ends[2 * N], parts[N], three = 3;
  for (int i = 0; i <= N; ++i) starts[i] = 2 * i;
  for (int i = 0; i < 2 * N; ++i) ends[i] = (i / 2 + (i % 2 ? 1 : N - 1)) % N;
  for (int i = 0; i < N; ++i) parts[i] = i;
  SCOTCH_Graph graph;
  SCOTCH_Strat strategy;
  SCOTCH_graphInit(&graph);
  SCOTCH_graphBuild(&graph, 0, N, starts, NULL, NULL, NULL, 2 * N, ends, NULL);
  SCOTCH_stratInit(&strategy);
  show("one", SCOTCH_graphPart(&graph, 1, &strategy, parts), parts);
  int status;
  scotchfgraphpart(&graph, &three, &strategy, parts, &status);
  show("fortran", status, parts);
  SCOTCH_stratGraphMap(&strategy, "r{sep=hf}");
  show("own", SCOTCH_graphPart(&graph, 2, &strategy, parts), parts);
  return 0;
}
