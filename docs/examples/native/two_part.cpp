// The two-part mesh through EnGPar's construction calls. Run it on two ranks.
#include <engpar.h>
#include <engpar_support.h>
#include <ngraph.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  EnGPar_Initialize();
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  const agi::wgt_t t = 1, q = 2;  // a triangle's weight, and a quad's
  std::vector<agi::gid_t> vertices, edges, pins;
  std::vector<agi::wgt_t> weights, edge_weights;
  std::vector<agi::lid_t> degrees;
  std::unordered_map<agi::gid_t, agi::part_t> ghosts;
  if (rank == 0) {
    vertices = {0, 1, 2};
    weights = {1, 1, 1};
    edges = {0, 1, 2, 3};
    edge_weights = {t, t, t, q};
    degrees = {3, 3, 3, 4};
    pins = {0, 2, 1, 1, 2, 4, 1, 4, 3, 2, 5, 6, 4};
    ghosts = {{3, 1}, {4, 1}, {5, 1}, {6, 1}};
  } else {
    vertices = {3, 4, 5, 6, 7};
    weights = {1, 1, 1, 1, 1};
    edges = {1, 2, 3, 4, 5};
    edge_weights = {t, t, q, t, t};
    degrees = {3, 3, 4, 3, 3};
    pins = {1, 2, 4, 1, 4, 3, 2, 5, 6, 4, 4, 6, 7, 3, 4, 7};
    ghosts = {{1, 0}, {2, 0}};
  }

  agi::Ngraph *g = agi::createEmptyGraph();
  g->constructVerts(true, vertices, weights);
  g->constructEdges(edges, degrees, pins, edge_weights);
  g->constructGhosts(ghosts);
  if (!agi::checkValidity(g)) MPI_Abort(MPI_COMM_WORLD, 1);
  printf("%d held: %d %d %d %d\n", rank, g->numLocalVtxs(), g->numGhostVtxs(), g->numLocalEdges(),
         g->numLocalPins());
  printf("%d global: %ld %ld %ld\n", rank, long(g->numGlobalVtxs()), long(g->numGlobalEdges()),
         long(g->numGlobalPins()));
  g->saveToFile("two_part");

  engpar::DiffusiveInput *input = engpar::createDiffusiveInput(g, 0.1);
  input->addPriority(-1, 1.05);
  engpar::balance(input, 0);
  agi::PartitionMap *homes = g->getPartition();
  for (agi::gid_t vertex : vertices) printf("%d home %ld: %d\n", rank, long(vertex), homes->at(vertex));

  delete homes;
  agi::destroyGraph(g);
  EnGPar_Finalize();
  return MPI_Finalize();
}
