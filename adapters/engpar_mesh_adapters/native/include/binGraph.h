// EnGPar's graphs from files of arcs, and the partitions of arcs that cut their vertices.
#ifndef ENGPAR_MESH_BIN_GRAPH_H
#define ENGPAR_MESH_BIN_GRAPH_H

#include "engpar.h"

namespace agi {

// From the local index of an arc to its part.
typedef std::unordered_map<lid_t, part_t> EdgePartitionMap;

class binGraph : public Ngraph {
 public:
  binGraph() : Ngraph(cengpar_createEmptyGraph()) {}
  explicit binGraph(const char *file, const char *partFile = NULL)
      : Ngraph(cengpar_createBinGraph(file, partFile)) {}

  using Ngraph::migrate;
  // Sends arcs to ranks, each with a copy of both its ends; those not in the map stay. An edge of
  // SPLIT_TYPE then leads from a vertex to each other copy. Collective.
  void migrate(const EdgePartitionMap &map) {
    std::vector<part_t> ranks(static_cast<size_t>(numLocalEdges()), engpar_mesh::rank());
    for (const auto &move : map) {
      if (move.first < 0 || move.first >= numLocalEdges()) cengpar_fail("this rank has no such arc");
      ranks[static_cast<size_t>(move.first)] = move.second;
    }
    cengpar_migrateArcs(handle, ranks.data());
  }
};

}  // namespace agi

namespace zagi {

// Divides this rank's arcs into even parts that share few vertices. Local; needs no Zoltan.
class ZoltanCutVertex {
 public:
  ZoltanCutVertex(agi::Ngraph *graph, int count) : g(graph), nparts(count) {}
  void run() {
    parts.resize(static_cast<size_t>(g->numLocalEdges()));
    cengpar_partitionArcs(g->handle, nparts, parts.data());
  }
  void createPtn(agi::EdgePartitionMap &map) const {
    for (size_t i = 0; i < parts.size(); ++i) map[static_cast<agi::lid_t>(i)] = parts[i];
  }

 private:
  agi::Ngraph *g;
  int nparts;
  std::vector<agi::part_t> parts;
};

}  // namespace zagi

#endif
