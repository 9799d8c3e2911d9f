// EnGPar's N-graph, served by engpar-mesh. Null or empty weights mean 1.
// The const methods read this rank's arrays in place, so any threads may call them at once.
#ifndef ENGPAR_MESH_NGRAPH_H
#define ENGPAR_MESH_NGRAPH_H

#include "agiMigration.h"
#include "agi_types.h"
#include "engpar_support.h"

namespace agi {

class Ngraph {
 public:
  explicit Ngraph(void *graph) : handle(graph), view(*cengpar_viewOf(graph)) {}
  Ngraph(const Ngraph &) = delete;
  Ngraph &operator=(const Ngraph &) = delete;
  virtual ~Ngraph() { cengpar_destroyGraph(handle); }

  // Building. constructVerts and loadFromFile start the graph again.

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

  void saveToFile(const char *prefix) { cengpar_saveToFile(handle, prefix); }
  void loadFromFile(const char *prefix) { cengpar_loadFromFile(handle, prefix); }

  // Changing. Only makeUndirectedGraph is collective.

  void setCoords(const coord_t *coords) { cengpar_setCoords(handle, coords ? *coords : NULL); }
  void setWeights(const wgt_t *weights) { cengpar_setWeights(handle, weights); }
  void setEdgeWeights(const std::vector<wgt_t> &weights, etype t) {
    cengpar_setEdgeWeights(handle, t, weights.data(), count(weights));
  }
  void setEdgeWeights(wgt_t weight, etype t) {
    setEdgeWeights(std::vector<wgt_t>(static_cast<size_t>(numLocalEdges(t)), weight), t);
  }
  void removeEdges(etype t) { cengpar_removeEdges(handle, t); }
  void makeUndirectedGraph() { cengpar_makeUndirected(handle); }

  // Counts. A type that the graph lacks has no edges.

  bool isHyper() const { return view.is_hypergraph != 0; }
  bool hasCoords() const { return view.coords != NULL; }
  int numEdgeTypes() const { return static_cast<int>(view.n_types); }
  lid_t numLocalVtxs() const { return static_cast<lid_t>(view.n_owned); }
  lid_t numTotalVtxs() const { return static_cast<lid_t>(view.n_held); }
  lid_t numGhostVtxs() const { return numTotalVtxs() - numLocalVtxs(); }
  lid_t numLocalEdges(etype t = 0) const {
    return hasType(t) ? static_cast<lid_t>(type(t).pins.count) : 0;
  }
  lid_t numLocalPins(etype t = 0) const {
    return hasType(t) ? type(t).pins.offsets[numLocalEdges(t)] : 0;
  }
  gid_t numGlobalVtxs() const { return view.n_global; }
  gid_t numGlobalEdges(etype t = 0) const { return hasType(t) ? type(t).n_global : 0; }
  gid_t numGlobalPins(etype t = 0) const { return hasType(t) ? type(t).global_pins : 0; }
  void printStats() const {
    EnGPar_Status_Message("%ld vertices\n", long(numGlobalVtxs()));
    for (etype t = 0; hasType(t); ++t)
      EnGPar_Status_Message("type %d: %ld edges, %ld pins\n", t, long(numGlobalEdges(t)),
                            long(numGlobalPins(t)));
  }

  // A vertex.

  lid_t localID(GraphVertex *vertex) const { return indexIn(vertex); }
  gid_t globalID(GraphVertex *vertex) const { return view.ids[held(vertex)]; }
  wgt_t weight(GraphVertex *vertex) const { return view.weights[held(vertex)]; }
  part_t owner(GraphVertex *vertex) const { return view.owners[held(vertex)]; }
  part_t originalOwner(GraphVertex *vertex) const { return view.original_owners[owned(vertex)]; }
  const coord_t &coord(GraphVertex *vertex) const {
    if (!hasCoords()) cengpar_fail("the graph has no coordinates; call setCoords first");
    return view.coords[owned(vertex)];
  }
  lid_t degree(GraphVertex *vertex, etype t = 0) const {
    const EdgeIterator all = edgesOf(vertex, t);
    return all.end - all.next;
  }
  // Null if this rank does not hold it.
  GraphVertex *findGID(gid_t id) const {
    const lid_t *end = view.by_id + view.n_held;
    const lid_t *at = std::lower_bound(view.by_id, end, id,
                                       [this](lid_t i, gid_t x) { return view.ids[i] < x; });
    return at != end && view.ids[*at] == id ? packed<GraphVertex>(*at) : NULL;
  }
  GraphVertex *find(GraphVertex *vertex) const { return findGID(globalID(vertex)); }
  bool isEqual(GraphVertex *one, GraphVertex *other) const { return one == other; }

  // An edge. In a plain graph it is an arc from u, which is owned, to v.

  lid_t localID(GraphEdge *e) const { return indexIn(e); }
  gid_t globalID(GraphEdge *e) const { return typeOf(e).ids[indexIn(e)]; }
  wgt_t weight(GraphEdge *e) const { return typeOf(e).weights[indexIn(e)]; }
  lid_t degree(GraphEdge *e) const {
    const PinIterator all = pinsOf(e);
    return static_cast<lid_t>(all.end - all.next);
  }
  GraphVertex *u(GraphEdge *e) const { return arcEnd(e, 0); }
  GraphVertex *v(GraphEdge *e) const { return e ? arcEnd(e, 1) : NULL; }
  // Adds the owners of the pins to the set.
  void getResidence(GraphEdge *e, Peers &ranks) const {
    for (PinIterator pin = pinsOf(e); pin.next != pin.end;) ranks.insert(view.owners[*pin.next++]);
  }
  bool isResidentOn(GraphEdge *e, part_t rank) const {
    const PinIterator all = pinsOf(e);
    return std::any_of(all.next, all.end, [&](lid_t pin) { return view.owners[pin] == rank; });
  }
  bool isCut(GraphEdge *e) const {
    const PinIterator all = pinsOf(e);
    return std::any_of(all.next, all.end, [&](lid_t pin) { return pin >= view.n_owned; });
  }
  bool isEqual(GraphEdge *one, GraphEdge *other) const { return one == other; }

  // Walking. iterate returns the next item, and then null.

  VertexIterator *begin() const { return packed<VertexIterator>(0); }
  GhostIterator *beginGhosts() const { return packed<GhostIterator>(view.n_owned); }
  EdgeIterator *begin(etype t) const { return new EdgeIterator{NULL, 0, numLocalEdges(t), t}; }
  // A ghost has none.
  EdgeIterator *edges(GraphVertex *vertex, etype t = 0) const {
    return new EdgeIterator(edgesOf(vertex, t));
  }
  PinIterator *pins(GraphEdge *e) const { return new PinIterator(pinsOf(e)); }
  // Every pin of the vertex's hyperedges, itself included, or the targets of its arcs.
  GraphIterator *adjacent(GraphVertex *vertex, etype t = 0) const {
    return new GraphIterator{edgesOf(vertex, t), PinIterator(), NULL};
  }

  GraphVertex *iterate(VertexIterator *&at) const { return step(at, view.n_owned); }
  GraphVertex *iterate(GhostIterator *&at) const { return step(at, view.n_held); }
  GraphEdge *iterate(EdgeIterator *at) const {
    if (at->next == at->end) return NULL;
    const lid_t place = at->next++;
    return packed<GraphEdge>(at->edges ? at->edges[place] : place, at->type);
  }
  GraphVertex *iterate(PinIterator *at) const {
    return at->next == at->end ? NULL : packed<GraphVertex>(*at->next++);
  }
  GraphVertex *iterate(GraphIterator *at) const {
    if (at->pins.next == at->pins.end) {
      if (!(at->edge = iterate(&at->edges))) return NULL;
      at->pins = pinsOf(at->edge);
      if (!isHyper()) ++at->pins.next;
    }
    return iterate(&at->pins);
  }
  // The edge that led to the last adjacent vertex.
  GraphEdge *edge(GraphIterator *at) const { return at->edge; }

  void destroy(EdgeIterator *at) const { delete at; }
  void destroy(PinIterator *at) const { delete at; }
  void destroy(GraphIterator *at) const { delete at; }

  // Second adjacencies: a vertex's vertices, and an edge's edges through its owned pins.
  // Compressed, they have no repeats and leave out the item itself. As in EnGPar, the iterator
  // equals the end after one step more than there are neighbours.

  void create_vev_adjacency(etype t, bool compress = true) {
    cengpar_findNeighbours(handle, t, false, compress);
  }
  void create_eve_adjacency(etype t, bool compress = true) {
    cengpar_findNeighbours(handle, t, true, compress);
  }
  VEVIterator *vev_begin(GraphVertex *vertex, etype t = 0) const {
    return packed<VEVIterator>(created(type(t).vertex_neighbours).offsets[owned(vertex)], t);
  }
  VEVIterator *vev_end(GraphVertex *vertex, etype t = 0) const {
    const lid_t end = created(type(t).vertex_neighbours).offsets[owned(vertex) + 1];
    return packed<VEVIterator>(end + 1, t);
  }
  EVEIterator *eve_begin(GraphEdge *e) const {
    return packed<EVEIterator>(created(typeOf(e).edge_neighbours).offsets[indexIn(e)], typeIn(e));
  }
  EVEIterator *eve_end(GraphEdge *e) const {
    const lid_t end = created(typeOf(e).edge_neighbours).offsets[indexIn(e) + 1];
    return packed<EVEIterator>(end + 1, typeIn(e));
  }
  GraphVertex *iterate(VEVIterator *&at) const {
    return neighbour<GraphVertex>(at, type(typeIn(at)).vertex_neighbours, 0);
  }
  GraphEdge *iterate(EVEIterator *&at) const {
    return neighbour<GraphEdge>(at, type(typeIn(at)).edge_neighbours, typeIn(at));
  }

  // Tags start at 0. A ghost tag has the callback's value for every owned vertex, and the owner's
  // for every ghost. Making one is collective, as is shareTag, which updates the ghosts.

  GraphTag *createIntTag(etype t = VTX_TYPE) const { return createLongTag(t); }
  GraphTag *createDoubleTag(etype t = VTX_TYPE) const { return createLongTag(t); }
  GraphTag *createLongTag(etype t = VTX_TYPE) const {
    return new GraphTag(t == VTX_TYPE ? numTotalVtxs() : numLocalEdges(t));
  }
  typedef int (*IntGhostTag)(Ngraph *, GraphVertex *);
  typedef long (*LongGhostTag)(Ngraph *, GraphVertex *);
  typedef double (*DoubleGhostTag)(Ngraph *, GraphVertex *);
  GraphTag *createIntGhostTag(IntGhostTag valueOf) { return ghostTag(valueOf); }
  GraphTag *createLongGhostTag(LongGhostTag valueOf) { return ghostTag(valueOf); }
  GraphTag *createDoubleGhostTag(DoubleGhostTag valueOf) { return ghostTag(valueOf); }
  void shareTag(GraphTag *tag, etype t = VTX_TYPE) {
    if (t != VTX_TYPE) cengpar_fail("only a tag of vertices can be shared");
    cengpar_updateGhosts(handle, tag->words.data(), count(tag->words));
  }
  void destroyTag(GraphTag *tag) const { delete tag; }

  // The item is a vertex or an edge.
  int getIntTag(GraphTag *tag, const void *item) const { return tag->get<int>(item); }
  long getLongTag(GraphTag *tag, const void *item) const { return tag->get<long>(item); }
  double getDoubleTag(GraphTag *tag, const void *item) const { return tag->get<double>(item); }
  void setIntTag(GraphTag *tag, const void *item, int value) const { tag->set(item, value); }
  void setLongTag(GraphTag *tag, const void *item, long value) const { tag->set(item, value); }
  void setDoubleTag(GraphTag *tag, const void *item, double value) const { tag->set(item, value); }

  // Moving. repartition and migrate are collective, and migrate deletes the plan.

  void repartition(const part_t *ranks) { cengpar_repartition(handle, ranks); }
  void migrate(Migration *plan) {
    std::vector<part_t> ranks(view.owners, view.owners + view.n_owned);
    for (GraphVertex *vertex : *plan) ranks[static_cast<size_t>(owned(vertex))] = plan->get(vertex);
    delete plan;
    repartition(ranks.data());
  }
  void migrate(WeightMigration *plan) {
    std::vector<lid_t> sources, targets;
    std::vector<wgt_t> amounts;
    for (WeightMigration::iterator at = plan->begin(); at != plan->end(); ++at) {
      sources.push_back(owned(at.u()));
      targets.push_back(held(at.v()));
      amounts.push_back(at.weight());
    }
    delete plan;
    cengpar_migrateWeights(handle, sources.data(), targets.data(), amounts.data(), count(amounts));
  }

  // For each vertex that this rank first held, the rank that has it now. The caller deletes it.
  PartitionMap *getPartition() {
    std::vector<gid_t> ids(static_cast<size_t>(view.n_first_held));
    std::vector<part_t> ranks(ids.size());
    cengpar_getPartition(handle, ids.data(), ranks.data(), count(ids));
    PartitionMap *partition = new PartitionMap;
    for (size_t i = 0; i < ids.size(); ++i) (*partition)[ids[i]] = ranks[i];
    return partition;
  }

  // The net weight that each owned vertex has sent to each other vertex. The graph keeps it.
  WeightPartitionMap *getWeightPartition() {
    transfers.clear();
    for (const cengpar_transfer *at = view.transfers; at != view.transfers + view.n_transfers; ++at)
      transfers[at->source][at->target] = at->amount;
    return &transfers;
  }
  // The original owners are kept from the start, so there is nothing to set.
  void setOriginalOwners() {}
  // The present owners become the original ones. resetPartition also forgets the weight sent.
  void resetOwnership() { cengpar_resetOwnership(handle, false); }
  void resetPartition() { cengpar_resetOwnership(handle, true); }

  void *const handle;

 private:
  const cengpar_view &view;
  WeightPartitionMap transfers;

  bool hasType(etype t) const { return 0 <= t && t < view.n_types; }
  const cengpar_edges &type(etype t) const {
    if (!hasType(t)) cengpar_fail("the graph has no such edge type");
    return view.types[t];
  }
  const cengpar_edges &typeOf(GraphEdge *e) const {
    below(e, numLocalEdges(typeIn(e)), "this rank holds no such edge");
    return type(typeIn(e));
  }
  lid_t held(GraphVertex *vertex) const {
    return below(vertex, view.n_held, "this rank holds no such vertex");
  }
  lid_t owned(GraphVertex *vertex) const {
    return below(vertex, view.n_owned, "the call takes a vertex that this rank owns, not a ghost");
  }
  static lid_t below(const void *item, int64_t end, const char *fault) {
    if (indexIn(item) < 0 || indexIn(item) >= end) cengpar_fail(fault);
    return indexIn(item);
  }
  static const cengpar_rows &created(const cengpar_rows &rows) {
    if (!rows.offsets) cengpar_fail("call create_vev_adjacency or create_eve_adjacency first");
    return rows;
  }

  PinIterator pinsOf(GraphEdge *e) const { return PinIterator(typeOf(e).pins, indexIn(e)); }
  EdgeIterator edgesOf(GraphVertex *vertex, etype t) const {
    const cengpar_rows &rows = type(t).of_vertices;
    const lid_t i = held(vertex);
    if (i >= rows.count) return EdgeIterator{NULL, 0, 0, t};
    return EdgeIterator{rows.entries, rows.offsets[i], rows.offsets[i + 1], t};
  }
  GraphVertex *arcEnd(GraphEdge *e, int end) const {
    if (isHyper()) cengpar_fail("a hyperedge has no u and v; walk its pins");
    return packed<GraphVertex>(pinsOf(e).next[end]);
  }
  template <class Iterator>
  static GraphVertex *step(Iterator *&at, int64_t end) {
    const lid_t i = indexIn(at);
    if (i >= end) return NULL;
    at = packed<Iterator>(i + 1);
    return packed<GraphVertex>(i);
  }
  template <class Item, class Iterator>
  static Item *neighbour(Iterator *&at, const cengpar_rows &rows, etype t) {
    const lid_t i = indexIn(at);
    at = packed<Iterator>(i + 1, typeIn(at));
    return i < created(rows).offsets[rows.count] ? packed<Item>(rows.entries[i], t) : NULL;
  }
  template <class T>
  GraphTag *ghostTag(T (*valueOf)(Ngraph *, GraphVertex *)) {
    GraphTag *tag = createLongTag();
    VertexIterator *at = begin();
    while (GraphVertex *vertex = iterate(at)) tag->set(vertex, valueOf(this, vertex));
    shareTag(tag);
    return tag;
  }

  template <class T>
  static int count(const std::vector<T> &values) {
    return static_cast<int>(values.size());
  }
  template <class T>
  static const T *oneEach(const std::vector<T> &values, const std::vector<gid_t> &ids) {
    if (values.empty()) return NULL;
    if (values.size() < ids.size()) cengpar_fail("there are fewer weights or degrees than ids");
    return values.data();
  }
};

inline Ngraph *createEmptyGraph() { return new Ngraph(cengpar_createEmptyGraph()); }
// From a file of arcs, as pairs of 32-bit vertex numbers. The vertices are dealt out in blocks, or
// as a text file with a rank on each line says.
inline Ngraph *createBinGraph(const char *file, const char *partFile = NULL) {
  return new Ngraph(cengpar_createBinGraph(file, partFile));
}
inline bool checkValidity(Ngraph *g) {
  const bool isValid = cengpar_isValid(g->handle) != 0;
  if (!isValid) engpar_mesh::messages().hasError = true;
  return isValid;
}
inline void destroyGraph(Ngraph *g) { delete g; }

}  // namespace agi

#endif
