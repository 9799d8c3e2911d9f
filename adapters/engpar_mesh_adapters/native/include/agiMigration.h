// EnGPar's plans for Ngraph::migrate, which deletes them.
#ifndef ENGPAR_MESH_AGI_MIGRATION_H
#define ENGPAR_MESH_AGI_MIGRATION_H

#include "agi_types.h"

namespace agi {

class Ngraph;

// The rank that each of some owned vertices goes to. It iterates over them in the order inserted.
class Migration {
 public:
  typedef std::vector<GraphVertex *>::iterator iterator;

  explicit Migration(Ngraph *) {}

  // Returns false if the vertex was in the plan, whose rank is then replaced.
  bool insert(std::pair<GraphVertex *, int> move) {
    const bool isNew = !has(move.first);
    if (isNew) order.push_back(move.first);
    ranks[move.first] = move.second;
    return isNew;
  }
  bool has(GraphVertex *v) const { return ranks.count(v) != 0; }
  int get(GraphVertex *v) const { return has(v) ? ranks.at(v) : -1; }
  lid_t size() const { return static_cast<lid_t>(order.size()); }
  void clear() { *this = Migration(NULL); }
  iterator begin() { return order.begin(); }
  iterator end() { return order.end(); }

 private:
  std::vector<GraphVertex *> order;
  std::unordered_map<GraphVertex *, int> ranks;
};

// Amounts of weight, each from an owned vertex u to a ghost v.
class WeightMigration {
  typedef std::map<std::pair<GraphVertex *, GraphVertex *>, wgt_t> Amounts;

 public:
  class iterator : public Amounts::const_iterator {
   public:
    iterator(Amounts::const_iterator at = {}) : Amounts::const_iterator(at) {}
    GraphVertex *u() const { return (*this)->first.first; }
    GraphVertex *v() const { return (*this)->first.second; }
    wgt_t weight() const { return (*this)->second; }
  };

  explicit WeightMigration(Ngraph *) {}

  // Adds to what is already planned from u to v.
  void insert(GraphVertex *u, GraphVertex *v, wgt_t amount) {
    amounts[{u, v}] += amount;
    total += amount;
  }
  bool has(GraphVertex *u) const {
    const iterator first = amounts.lower_bound({u, NULL});
    return first != end() && first.u() == u;
  }
  bool has(GraphVertex *u, GraphVertex *v) const { return amounts.count({u, v}) != 0; }
  wgt_t get(GraphVertex *u, GraphVertex *v) const { return has(u, v) ? amounts.at({u, v}) : 0; }
  // As in EnGPar, the size is the weight that is sent.
  lid_t size() const { return static_cast<lid_t>(total); }
  void clear() { *this = WeightMigration(NULL); }
  iterator begin() const { return amounts.begin(); }
  iterator end() const { return amounts.end(); }

 private:
  Amounts amounts;
  wgt_t total = 0;
};

}  // namespace agi

#endif
