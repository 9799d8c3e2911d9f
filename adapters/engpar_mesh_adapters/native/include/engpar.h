// EnGPar's balancing, splitting, colouring and measures, served by engpar-mesh.
#ifndef ENGPAR_MESH_ENGPAR_H
#define ENGPAR_MESH_ENGPAR_H

#include "ngraph.h"

namespace engpar {

using agi::part_t;
using agi::wgt_t;

class Input {
 public:
  explicit Input(agi::Ngraph *graph) : g(graph) {}
  virtual ~Input() {}

  // VTX_TYPE means the vertices.
  void addPriority(int type, double tolerance) {
    priorities.push_back(type);
    tolerances.push_back(tolerance);
  }
  void balanceGhosts(bool enable) { countGhosts = enable; }

  agi::Ngraph *g;
  std::vector<int> priorities;
  std::vector<double> tolerances;
  bool countGhosts = false;
};

// Balancing. It moves the graph, and deletes the input.

// These settings steer EnGPar's diffusion, and have no meaning for balance.
class DiffusiveInput : public Input {
 public:
  using Input::Input;
  int maxIterations = 0, maxIterationsPerType = 0, minConnectivity = 0;
  int sides_edge_type = 0, selection_edge_type = 0, connectivityType = 0;
  double step_factor = 0, limitEdgeCutGrowth = 0;
  bool runPartWeightBalancer = false, useDistanceQueue = false, bfsPush = false;
};

inline DiffusiveInput *createDiffusiveInput(agi::Ngraph *g, double step) {
  DiffusiveInput *input = new DiffusiveInput(g);
  input->step_factor = step;
  return input;
}

inline void balance(Input *input, int verbosity = 0) {
  if (input->tolerances.size() != input->priorities.size())
    cengpar_fail("the input must have one tolerance for each priority");
  void *request = cengpar_createDiffusiveInput(input->g->handle, 0);
  for (size_t i = 0; i < input->priorities.size(); ++i)
    cengpar_addPriority(request, input->priorities[i], input->tolerances[i]);
  cengpar_balanceGhosts(request, input->countGhosts);
  cengpar_balance(request, verbosity);
  delete input;
}

// Balancing weights. Vertices stay, and pass weight across the cut. It deletes the input.

class WeightInput : public Input {
 public:
  WeightInput(agi::Ngraph *graph, double tolerance, double step = 0.1, agi::etype type = 0)
      : Input(graph), tol(tolerance), primary_edge_type(type), step_factor(step) {}
  double tol;
  int primary_edge_type;
  // These two have no meaning here.
  double step_factor;
  int maxIterations = 0;
};

inline WeightInput *createWeightInput(agi::Ngraph *g, double tolerance, double step = 0.1,
                                      agi::etype type = 0) {
  return new WeightInput(g, tolerance, step, type);
}

inline void balanceWeights(WeightInput *input, int verbosity = 0) {
  cengpar_balanceWeights(input->g->handle, input->primary_edge_type, input->tol, verbosity);
  delete input;
}

// Splitting. It moves the graph, switches to the large communicator, and deletes the input.

enum SPLIT_METHOD { GLOBAL_PARMETIS, LOCAL_PARMETIS, ZOLTAN_PHG };

class SplitInput : public Input {
 public:
  using Input::Input;
  MPI_Comm smallComm = MPI_COMM_WORLD, largeComm = MPI_COMM_WORLD;
  bool isOriginal = true;
  double tolerance = 1.05;
  agi::etype edge_type = 0;
  // For a local split, the ranks that this rank's vertices go to.
  int split_factor = 0;
  const part_t *other_ranks = NULL;

  // Points other_ranks at a copy, so the caller's array need not last.
  void keepRanks(const part_t *ranks) {
    kept.assign(ranks, ranks + split_factor);
    other_ranks = kept.data();
  }

 private:
  std::vector<part_t> kept;
};

inline SplitInput *createGlobalSplitInput(agi::Ngraph *g, MPI_Comm small, MPI_Comm large,
                                          bool isOriginal, double tolerance, agi::etype type = 0) {
  SplitInput *input = new SplitInput(g);
  input->smallComm = small;
  input->largeComm = large;
  input->isOriginal = isOriginal;
  input->tolerance = tolerance;
  input->edge_type = type;
  EnGPar_Switch_Comm(small);
  return input;
}

inline SplitInput *createLocalSplitInput(agi::Ngraph *g, MPI_Comm small, MPI_Comm large,
                                         bool isOriginal, int factor, double tolerance,
                                         const part_t *ranks, agi::etype type = 0) {
  SplitInput *input = createGlobalSplitInput(g, small, large, isOriginal, tolerance, type);
  input->split_factor = factor;
  if (isOriginal && ranks && factor > 0) input->keepRanks(ranks);
  return input;
}

inline void split(Input *input, SPLIT_METHOD method) {
  const SplitInput *in = dynamic_cast<SplitInput *>(input);
  if (!in) cengpar_fail("split takes the input of createGlobalSplitInput or createLocalSplitInput");
  const int small = MPI_Comm_c2f(in->smallComm), large = MPI_Comm_c2f(in->largeComm);
  void *request =
      in->split_factor == 0
          ? cengpar_createGlobalSplitInput(in->g->handle, small, large, in->isOriginal,
                                           in->tolerance, in->edge_type)
          : cengpar_createLocalSplitInput(in->g->handle, small, large, in->isOriginal,
                                          in->split_factor, in->tolerance, in->other_ranks,
                                          in->edge_type);
  cengpar_split(request, method == LOCAL_PARMETIS ? "LOCAL_PARMETIS" : "GLOBAL_PARMETIS");
  delete input;
}

// Colouring this rank's part. It is local, and needs no Kokkos.

class ColoringInput : public Input {
 public:
  ColoringInput(agi::Ngraph *graph, agi::etype type, bool ofVertices)
      : Input(graph), primaryType(ofVertices ? VTX_TYPE : type), edgeType(type) {}
  agi::etype primaryType, edgeType;
};

inline ColoringInput *createColoringInput(agi::Ngraph *g, agi::etype type,
                                          bool ofVertices = false) {
  return new ColoringInput(g, type, ofVertices);
}

// A colour from 1 for each owned vertex, or each edge. The caller deletes the array and the input.
inline agi::lid_t EnGPar_KokkosColoring(ColoringInput *input, agi::lid_t **colors) {
  const agi::Ngraph &g = *input->g;
  const bool ofEdges = input->primaryType != VTX_TYPE;
  *colors = new agi::lid_t[ofEdges ? g.numLocalEdges(input->edgeType) : g.numLocalVtxs()];
  cengpar_color(g.handle, input->edgeType, ofEdges, *colors);
  return 0;
}

// A queue of edges. startIteration makes those that have been added the ones to walk.

class Queue {
 public:
  typedef agi::lid_t iterator;
  void addElement(agi::GraphEdge *edge) { added.push_back(edge); }
  void startIteration() {
    walked.swap(added);
    added.clear();
  }
  agi::lid_t size() const { return static_cast<agi::lid_t>(walked.size()); }
  iterator begin() const { return 0; }
  iterator end() const { return size(); }
  agi::GraphEdge *get(iterator at) const { return walked.at(static_cast<size_t>(at)); }
  agi::GraphEdge *operator[](iterator at) const { return get(at); }

 private:
  std::vector<agi::GraphEdge *> walked, added;
};

// The cut edges of selection_edge_type, the farthest from the part's centre first. Local.
inline Queue *createDistanceQueue(DiffusiveInput *input) {
  const agi::etype type = input->selection_edge_type;
  std::vector<agi::lid_t> edges(static_cast<size_t>(input->g->numLocalEdges(type)));
  edges.resize(static_cast<size_t>(cengpar_distanceQueue(input->g->handle, type, edges.data())));
  Queue *queue = new Queue;
  for (agi::lid_t edge : edges) queue->addElement(agi::packed<agi::GraphEdge>(edge, type));
  return queue;
}

// Measures. Only getWeight is local.

// This rank's load of vertices, or of an edge type.
inline wgt_t getWeight(agi::Ngraph *g, int type, bool countGhosts = false) {
  const agi::lid_t vertices = countGhosts ? g->numTotalVtxs() : g->numLocalVtxs();
  wgt_t load = 0;
  for (agi::lid_t i = 0; i < (type == VTX_TYPE ? vertices : g->numLocalEdges(type)); ++i)
    load += type == VTX_TYPE ? g->weight(agi::packed<agi::GraphVertex>(i))
                             : g->weight(agi::packed<agi::GraphEdge>(i, type));
  return load;
}

// The largest of the ranks' loads over their mean, or 1 if all are zero.
inline double EnGPar_Get_Imbalance(wgt_t load) {
  wgt_t largest, total;
  MPI_Allreduce(&load, &largest, 1, MPI_DOUBLE, MPI_MAX, engpar_mesh::comm());
  MPI_Allreduce(&load, &total, 1, MPI_DOUBLE, MPI_SUM, engpar_mesh::comm());
  return total > 0 ? largest * engpar_mesh::size() / total : 1;
}

// Writes the imbalance of the vertices, then of each edge type, into the text.
inline void getImbalances(agi::Ngraph *g, char *text, bool countGhosts = false) {
  for (agi::etype t = VTX_TYPE; t < g->numEdgeTypes(); ++t)
    text += sprintf(text, "%.4f ", EnGPar_Get_Imbalance(getWeight(g, t, countGhosts)));
}

inline void evaluatePartition(agi::Ngraph *g, const char *heading = "") {
  if (*heading && engpar_mesh::rank() == 0) EnGPar_Status_Message("%s\n", heading);
  cengpar_evaluatePartition(g->handle);
}

}  // namespace engpar

#endif
