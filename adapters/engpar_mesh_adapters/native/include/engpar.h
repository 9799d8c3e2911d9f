// EnGPar's balancing and splitting, served by engpar-mesh. Both move the graph and free the input.
#ifndef ENGPAR_MESH_ENGPAR_H
#define ENGPAR_MESH_ENGPAR_H

#include "ngraph.h"

namespace engpar {

enum SPLIT_METHOD { GLOBAL_PARMETIS, LOCAL_PARMETIS };

class Input {
 public:
  Input(agi::Ngraph *graph, void *input) : g(graph), handle(input) {}
  virtual ~Input() {}

  // Type -1 means the vertices.
  void addPriority(int type, double tolerance) { cengpar_addPriority(handle, type, tolerance); }
  void balanceGhosts(bool enable) { countGhosts = enable; }

  agi::Ngraph *g;
  void *const handle;
  bool countGhosts = false;
};

// These settings steer EnGPar's diffusion, and have no meaning here.
class DiffusiveInput : public Input {
 public:
  using Input::Input;
  int maxIterations = 0, maxIterationsPerType = 0, minConnectivity = 0;
  int sides_edge_type = 0, selection_edge_type = 0, connectivityType = 0;
  double step_factor = 0, limitEdgeCutGrowth = 0;
  bool runPartWeightBalancer = false, useDistanceQueue = false, bfsPush = false;
};

class SplitInput : public Input {
 public:
  using Input::Input;
};

inline DiffusiveInput *createDiffusiveInput(agi::Ngraph *g, double step) {
  return new DiffusiveInput(g, cengpar_createDiffusiveInput(g->handle, step));
}

inline SplitInput *createGlobalSplitInput(agi::Ngraph *g, MPI_Comm small, MPI_Comm large,
                                          bool isOriginal, double tolerance, agi::etype type = 0) {
  return new SplitInput(
      g, cengpar_createGlobalSplitInput(g->handle, MPI_Comm_c2f(small), MPI_Comm_c2f(large),
                                        isOriginal, tolerance, type));
}

inline SplitInput *createLocalSplitInput(agi::Ngraph *g, MPI_Comm small, MPI_Comm large,
                                         bool isOriginal, int factor, double tolerance,
                                         const agi::part_t *ranks, agi::etype type = 0) {
  return new SplitInput(
      g, cengpar_createLocalSplitInput(g->handle, MPI_Comm_c2f(small), MPI_Comm_c2f(large),
                                       isOriginal, factor, tolerance, ranks, type));
}

inline void balance(Input *input, int verbosity = 0) {
  cengpar_balanceGhosts(input->handle, input->countGhosts);
  cengpar_balance(input->handle, verbosity);
  delete input;
}

inline void split(Input *input, SPLIT_METHOD method) {
  cengpar_split(input->handle, method == LOCAL_PARMETIS ? "LOCAL_PARMETIS" : "GLOBAL_PARMETIS");
  delete input;
}

inline void evaluatePartition(agi::Ngraph *g, const char * /* prefix */ = "") {
  cengpar_evaluatePartition(g->handle);
}

}  // namespace engpar

#endif
