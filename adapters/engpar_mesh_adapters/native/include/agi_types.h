// The types of EnGPar's N-graph: its numbers, and what its vertices, edges and iterators point to.
#ifndef ENGPAR_MESH_AGI_TYPES_H
#define ENGPAR_MESH_AGI_TYPES_H

// Programs written for EnGPar rely on its headers to bring all of these.
#include <cstdint>
#include <cstring>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cengpar.h"

#define VTX_TYPE (-1)
#define NO_TYPE (-2)
#define MAX_TYPES 7  // EnGPar's limit, by which programs size arrays. We have none.
#define SPLIT_TYPE 6  // see binGraph.h

namespace agi {

typedef int64_t gid_t;
typedef int32_t lid_t;
typedef int32_t part_t;
typedef int32_t etype;
typedef double wgt_t;
typedef double coord_t[3];
typedef std::set<part_t> Peers;
typedef std::unordered_map<gid_t, part_t> PartitionMap;
typedef std::unordered_map<gid_t, std::unordered_map<gid_t, wgt_t>> WeightPartitionMap;

// A pointer to one of these is no address, so there is nothing to free. It holds an index and an
// edge type, plus 1 so that it is not null.
class GraphVertex;
class GraphEdge;
class VertexIterator;
class GhostIterator;
class VEVIterator;
class EVEIterator;

template <class T>
T *packed(int64_t index, etype t = 0) {
  return reinterpret_cast<T *>((static_cast<intptr_t>(t) << 32) + index + 1);
}
inline lid_t indexIn(const void *item) {
  return static_cast<lid_t>(reinterpret_cast<intptr_t>(item) - 1);
}
inline etype typeIn(const void *item) {
  return static_cast<etype>(reinterpret_cast<intptr_t>(item) >> 32);
}

// The program frees these three with Ngraph::destroy. A pin iterator is the rest of a CSR row.
class PinIterator {
 public:
  PinIterator() : next(NULL), end(NULL) {}
  PinIterator(const cengpar_rows &rows, lid_t row)
      : next(rows.entries + rows.offsets[row]), end(rows.entries + rows.offsets[row + 1]) {}
  const lid_t *next, *end;
};

class EdgeIterator {
 public:
  const lid_t *edges;  // null where the positions are the edges themselves
  lid_t next, end;
  etype type;
};

class GraphIterator {
 public:
  EdgeIterator edges;
  PinIterator pins;
  GraphEdge *edge;
};

// Eight bytes for each vertex, ghosts included, or for each edge of a type.
class GraphTag {
 public:
  explicit GraphTag(lid_t count) : words(static_cast<size_t>(count)) {}
  template <class T>
  T get(const void *item) const {
    T value;
    memcpy(&value, &words[place(item)], sizeof value);
    return value;
  }
  template <class T>
  void set(const void *item, T value) {
    memcpy(&words[place(item)], &value, sizeof value);
  }
  std::vector<int64_t> words;

 private:
  size_t place(const void *item) const {
    const size_t index = static_cast<size_t>(indexIn(item));
    if (index >= words.size()) cengpar_fail("the tag has no value for this vertex or edge");
    return index;
  }
};

}  // namespace agi

#endif
