// EnGPar's N-graph, served by engpar-mesh. It has no iterators. Null or empty weights mean 1.
#ifndef ENGPAR_MESH_NGRAPH_H
#define ENGPAR_MESH_NGRAPH_H

#include <unordered_map>
#include <vector>

#include "engpar_support.h"

namespace agi {

typedef int64_t gid_t;
typedef int32_t lid_t;
typedef int32_t part_t;
typedef int32_t etype;
typedef double wgt_t;
typedef double coord_t[3];
typedef std::unordered_map<gid_t, part_t> PartitionMap;

class Ngraph {
 public:
  explicit Ngraph(void *graph) : handle(graph) {}
  Ngraph(const Ngraph &) = delete;
  Ngraph &operator=(const Ngraph &) = delete;
  virtual ~Ngraph() { cengpar_destroyGraph(handle); }

  void constructVerts(bool isHG, lid_t n, const gid_t *verts, const wgt_t *weights = NULL) {
    cengpar_constructVerts(handle, isHG, verts, weights, n);
  }
  void constructVerts(bool isHG, const std::vector<gid_t> &verts,
                      const std::vector<wgt_t> &weights = {}) {
    constructVerts(isHG, count(verts), verts.data(), oneEach(weights, verts));
  }

  etype constructEdges(gid_t n, const gid_t *ids, const lid_t *degs, const gid_t *pins,
                       const wgt_t *weights = NULL) {
    return cengpar_constructEdges(handle, ids, degs, weights, pins, static_cast<int>(n), -1);
  }
  etype constructEdges(const std::vector<gid_t> &ids, const std::vector<lid_t> &degs,
                       const std::vector<gid_t> &pins, const std::vector<wgt_t> &weights = {}) {
    return cengpar_constructEdges(handle, ids.data(), oneEach(degs, ids), oneEach(weights, ids),
                                  pins.data(), count(ids), count(pins));
  }

  void constructGhosts(lid_t n, const gid_t *ids, const part_t *owners) {
    cengpar_constructGhosts(handle, ids, owners, n);
  }
  void constructGhosts(const std::unordered_map<gid_t, part_t> &ghosts) {
    std::vector<gid_t> ids;
    std::vector<part_t> owners;
    for (const auto &ghost : ghosts) {
      ids.push_back(ghost.first);
      owners.push_back(ghost.second);
    }
    constructGhosts(count(ids), ids.data(), owners.data());
  }

  void constructGraph(bool isHG, const std::vector<gid_t> &verts, const std::vector<wgt_t> &weights,
                      const std::vector<gid_t> &ids, const std::vector<lid_t> &degs,
                      const std::vector<gid_t> &pins,
                      const std::unordered_map<gid_t, part_t> &ghosts) {
    constructVerts(isHG, verts, weights);
    constructEdges(ids, degs, pins);
    constructGhosts(ghosts);
  }

  void setCoords(coord_t *coords) { cengpar_setCoords(handle, coords ? *coords : NULL); }
  void saveToFile(const char *prefix) { cengpar_saveToFile(handle, prefix); }
  void loadFromFile(const char *prefix) { cengpar_loadFromFile(handle, prefix); }

  // For each vertex that this rank first held, the rank that has it now. The caller deletes it.
  PartitionMap *getPartition() {
    std::vector<gid_t> ids(local("first held"));
    std::vector<part_t> ranks(ids.size());
    cengpar_getPartition(handle, ids.data(), ranks.data(), count(ids));
    PartitionMap *partition = new PartitionMap;
    for (size_t i = 0; i < ids.size(); ++i) (*partition)[ids[i]] = ranks[i];
    return partition;
  }

  bool isHyper() const { return local("hypergraph") != 0; }
  bool hasCoords() const { return local("coords") != 0; }
  int numEdgeTypes() const { return local("edge types"); }
  lid_t numLocalVtxs() const { return local("owned"); }
  lid_t numGhostVtxs() const { return local("ghosts"); }
  lid_t numTotalVtxs() const { return numLocalVtxs() + numGhostVtxs(); }
  lid_t numLocalEdges(etype t = 0) const { return local("edges", t); }
  lid_t numLocalPins(etype t = 0) const { return local("pins", t); }
  gid_t numGlobalVtxs() const { return cengpar_count(handle, "global vertices", 0); }
  gid_t numGlobalEdges(etype t = 0) const { return cengpar_count(handle, "global edges", t); }
  gid_t numGlobalPins(etype t = 0) const { return cengpar_count(handle, "global pins", t); }

  void *const handle;

 private:
  lid_t local(const char *what, etype t = 0) const {
    return static_cast<lid_t>(cengpar_count(handle, what, t));
  }
  template <class T>
  static int count(const std::vector<T> &values) {
    return static_cast<int>(values.size());
  }
  template <class T>
  static const T *oneEach(const std::vector<T> &values, const std::vector<gid_t> &ids) {
    if (values.empty()) return NULL;
    if (values.size() < ids.size()) {
      fprintf(stderr, "engpar-mesh: error: %d ids have only %d weights or degrees\n", count(ids),
              count(values));
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return values.data();
  }
};

inline Ngraph *createEmptyGraph() { return new Ngraph(cengpar_createEmptyGraph()); }
// From a file of pairs of 32-bit vertex numbers, with the vertices dealt out in blocks.
inline Ngraph *createBinGraph(const char *file) { return new Ngraph(cengpar_createBinGraph(file)); }
inline bool checkValidity(Ngraph *g) { return cengpar_isValid(g->handle) != 0; }
inline void destroyGraph(Ngraph *g) { delete g; }

}  // namespace agi

#endif
