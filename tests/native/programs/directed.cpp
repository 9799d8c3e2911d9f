// A ring of six as EnGPar's C++ callers list it: each direction on its source's owner, under ids
// that repeat. With an argument, a ghost has the wrong owner.
#include <engpar.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  EnGPar_Initialize();
  const int rank = PCU_Comm_Self();
  agi::gid_t verts[3], ids[6] = {}, pins[12], ghosts[] = {(3 * rank + 5) % 6, (3 * rank + 3) % 6};
  agi::lid_t degs[6];
  agi::part_t owners[] = {1 - rank, argc > 1 ? rank : 1 - rank};
  agi::coord_t coords[3] = {};
  for (int i = 0; i < 6; ++i) {
    verts[i / 2] = pins[2 * i] = 3 * rank + i / 2;
    pins[2 * i + 1] = (pins[2 * i] + (i % 2 ? 1 : 5)) % 6;
    degs[i] = 2, coords[i / 2][0] = double(verts[i / 2]);
  }
  agi::Ngraph *g = agi::createEmptyGraph();
  g->constructVerts(false, 3, verts);
  g->constructEdges(6, ids, degs, pins);
  g->constructGhosts(2, ghosts, owners);
  printf("%d valid: %d\n", rank, agi::checkValidity(g));
  fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  g->setCoords(coords);
  g->saveToFile("ring");
  agi::destroyGraph(g);

  g = agi::createEmptyGraph();
  g->loadFromFile("ring");
  printf("%d edges: %d %ld %d\n", rank, g->numLocalEdges(), long(g->numGlobalEdges()), g->hasCoords());
  agi::destroyGraph(g);
  EnGPar_Finalize();
  return MPI_Finalize();
}
