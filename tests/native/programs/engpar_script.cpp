// Makes the EnGPar calls that the file script.RANK names, and writes what it finds to found.RANK,
// as a line of JSON for each question. A list in the script is its length and then its entries.
#include <PCU.h>
#include <ZoltanCutVertex.h>
#include <agiMigration.h>
#include <binGraph.h>
#include <engpar.h>
#include <engpar_kokkosColoring.h>
#include <engpar_queue.h>
#include <engpar_weight_input.h>

#include <fstream>

using namespace agi;
typedef std::vector<long> Longs;

static std::ifstream in;
static std::ofstream out;
static binGraph *g;

template <class T = int>
static T one() {
  T value;
  if (!(in >> value)) abort();
  return value;
}

template <class T>
static std::vector<T> list() {
  std::vector<T> values(one());
  for (T &value : values) value = one<T>();
  return values;
}

template <class T>
static std::ostream &operator<<(std::ostream &stream, const std::vector<T> &values) {
  stream << "[";
  for (size_t i = 0; i < values.size(); ++i) stream << (i ? "," : "") << values[i];
  return stream << "]";
}

template <class T>
static void field(const char *name, const T &value) {
  out << '"' << name << "\":" << value << ",";
}

template <class Iterator>
static Longs globalIDs(Iterator *at) {
  Longs ids;
  while (auto *item = g->iterate(at)) ids.push_back(g->globalID(item));
  if (g->iterate(at)) abort();
  g->destroy(at);
  return ids;
}

template <class Iterator>
static Longs between(Iterator *at, Iterator *end) {
  Longs ids;
  for (auto *item = g->iterate(at); at != end; item = g->iterate(at))
    ids.push_back(g->globalID(item));
  return ids;
}

static long tripled(Ngraph *graph, GraphVertex *v) { return 3 * graph->globalID(v); }

static void showVertex(GraphVertex *v) {
  if (g->findGID(g->globalID(v)) != g->find(v)) abort();
  out << "{";
  field("weight", g->weight(v));
  field("owner", g->owner(v));
  field("found", g->localID(g->find(v)));
  if (g->localID(v) < g->numLocalVtxs()) {
    field("original", g->originalOwner(v));
    if (g->hasCoords()) field("z", g->coord(v)[2]);
  }
  out << "\"id\":" << g->globalID(v) << "}";
}

static void showType(etype t) {
  std::vector<Longs> pins, ranks, edges, adjacent, via, vev[2], eve[2];
  std::vector<double> weights;
  Longs cut, here;
  EdgeIterator *all = g->begin(t);
  while (GraphEdge *e = g->iterate(all)) {
    if (g->localID(e) != lid_t(pins.size())) abort();
    pins.push_back(globalIDs(g->pins(e)));
    if (g->degree(e) != lid_t(pins.back().size())) abort();
    if (!g->isHyper() && pins.back() != Longs{g->globalID(g->u(e)), g->globalID(g->v(e))}) abort();
    Peers peers;
    g->getResidence(e, peers);
    ranks.emplace_back(peers.begin(), peers.end());
    weights.push_back(g->weight(e));
    cut.push_back(g->isCut(e));
    here.push_back(g->isResidentOn(e, 0));
  }
  g->destroy(all);
  VertexIterator *owned = g->begin();
  while (GraphVertex *v = g->iterate(owned)) {
    edges.push_back(globalIDs(g->edges(v, t)));
    if (g->degree(v, t) != lid_t(edges.back().size())) abort();
    adjacent.push_back(globalIDs(g->adjacent(v, t)));
    GraphIterator *at = g->adjacent(v, t);
    for (via.emplace_back(); g->iterate(at);) via.back().push_back(g->globalID(g->edge(at)));
    g->destroy(at);
  }
  for (int compress : {0, 1}) {
    g->create_vev_adjacency(t, compress);
    g->create_eve_adjacency(t, compress);
    owned = g->begin(), all = g->begin(t);
    while (GraphVertex *v = g->iterate(owned))
      vev[compress].push_back(between(g->vev_begin(v, t), g->vev_end(v, t)));
    while (GraphEdge *e = g->iterate(all))
      eve[compress].push_back(between(g->eve_begin(e), g->eve_end(e)));
    g->destroy(all);
  }
  out << "{";
  field("ids", globalIDs(g->begin(t))), field("weights", weights), field("pins", pins);
  field("ranks", ranks), field("is cut", cut), field("on rank 0", here);
  field("edges", edges), field("adjacent", adjacent), field("via", via);
  field("vev", vev[0]), field("eve", eve[0]);
  field("distinct vev", vev[1]), field("distinct eve", eve[1]);
  field("load", engpar::getWeight(g, t));
  out << "\"counts\":"
      << Longs{g->numLocalEdges(t), g->numLocalPins(t), g->numGlobalEdges(t), g->numGlobalPins(t)}
      << "}";
}

static void show() {
  const char *comma = "";
  out << "{\"vertices\":[";
  VertexIterator *owned = g->begin();
  while (GraphVertex *v = g->iterate(owned)) out << comma, showVertex(v), comma = ",";
  GhostIterator *ghosts = g->beginGhosts();
  while (GraphVertex *v = g->iterate(ghosts)) out << comma, showVertex(v), comma = ",";
  out << "],\"types\":[";
  for (etype t = 0; t < g->numEdgeTypes(); ++t) out << (t ? "," : ""), showType(t);
  out << "],\"counts\":" << Longs{g->numLocalVtxs(), g->numGhostVtxs(), g->numGlobalVtxs()} << "}\n";
}

static void construct() {
  const bool isHyper = one();
  const Longs verts = list<long>();
  g->constructVerts(isHyper, verts, list<double>());
  for (int types = one(); types--;) {
    const Longs ids = list<long>();
    const std::vector<lid_t> degrees = list<lid_t>();
    const Longs pins = list<long>();
    g->constructEdges(ids, degrees, pins, list<double>());
  }
  const Longs ghosts = list<long>();
  g->constructGhosts(lid_t(ghosts.size()), ghosts.data(), list<part_t>().data());
}

static void tags() {
  GraphTag *tag = g->createLongGhostTag(tripled), *halves = g->createDoubleTag(0);
  std::vector<double> values;
  GhostIterator *ghosts = g->beginGhosts();
  while (GraphVertex *v = g->iterate(ghosts)) values.push_back(double(g->getLongTag(tag, v)));
  for (int isReading : {0, 1}) {
    EdgeIterator *all = g->begin(0);
    while (GraphEdge *e = g->iterate(all))
      if (isReading) values.push_back(g->getDoubleTag(halves, e));
      else g->setDoubleTag(halves, e, double(g->globalID(e)) / 2);
    g->destroy(all);
  }
  g->destroyTag(tag), g->destroyTag(halves);
  out << values << "\n";
}

static void pcu() {
  const int rank = PCU_Comm_Self();
  double pair[] = {0.5 * rank, -1.0 * rank};
  PCU_Min_Doubles(pair, 2);
  Longs found{PCU_Comm_Peers(), PCU_Add_Long(1L << 40), PCU_Max_Int(rank), long(pair[1])};
  found.insert(found.end(), {PCU_Exscan_Int(rank + 1), PCU_Or(rank == 1), PCU_And(rank == 1)});
  PCU_Comm_Begin();
  for (int to : list<int>()) PCU_COMM_PACK(to, to), PCU_COMM_PACK(to, rank);
  PCU_Comm_Send();
  for (int value; PCU_Comm_Receive();) {
    PCU_COMM_UNPACK(value);
    found.push_back(10 * PCU_Comm_Sender() + value);
  }
  out << found << "\n";
}

static void call(const std::string &name) {
  if (name == "construct") construct();
  else if (name == "show") show();
  else if (name == "tags") tags();
  else if (name == "pcu") pcu();
  else if (name == "valid") {
    EnGPar_Start_Test();
    out << Longs{checkValidity(g), EnGPar_Hit_Error()} << std::endl;
  } else if (name == "save") g->saveToFile("set");
  else if (name == "load") g->loadFromFile(one<std::string>().c_str());
  else if (name == "read") delete g, g = new binGraph("arcs.ebin", one() ? "ranks" : NULL);
  else if (name == "undirected") g->makeUndirectedGraph();
  else if (name == "remove") g->removeEdges(one());
  else if (name == "reset") g->resetOwnership();
  else if (name == "weights") g->setWeights(list<double>().data());
  else if (name == "coords") g->setCoords(reinterpret_cast<coord_t *>(list<double>().data()));
  else if (name == "coord") g->coord(g->findGID(one()));
  else if (name == "repartition") g->repartition(list<part_t>().data());
  else if (name == "edge_weights") {
    const etype t = one();
    g->setEdgeWeights(list<double>(), t);
  } else if (name == "migrate") {
    Migration *plan = new Migration(g);
    for (long id : list<long>()) plan->insert({g->findGID(id), 99});
    for (GraphVertex *v : *plan)
      if (plan->insert({v, one()})) abort();
    g->migrate(plan);
  } else if (name == "homes") {
    PartitionMap *homes = g->getPartition();
    std::vector<Longs> pairs;
    for (auto &home : *homes) pairs.push_back({home.first, home.second});
    delete homes;
    out << pairs << "\n";
  } else if (name == "balance") {
    engpar::Input *input = engpar::createDiffusiveInput(g, 0.1);
    for (int type : list<int>()) input->addPriority(type, 1.05);
    engpar::balance(input);
  } else if (name == "imbalance") {
    out << engpar::EnGPar_Get_Imbalance(engpar::getWeight(g, one())) << "\n";
  } else if (name == "balance_weights") {
    engpar::balanceWeights(engpar::createWeightInput(g, one<double>()));
  } else if (name == "send") {
    WeightMigration *plan = new WeightMigration(g);
    for (long id : list<long>()) {
      GraphVertex *target = g->findGID(one());
      plan->insert(g->findGID(id), target, one<double>());
    }
    g->migrate(plan);
  } else if (name == "sent") {
    std::vector<std::vector<double>> rows;
    for (auto &source : *g->getWeightPartition())
      for (auto &to : source.second) rows.push_back({1.0 * source.first, 1.0 * to.first, to.second});
    out << rows << "\n";
  } else if (name == "color") {
    const bool ofVertices = one();
    engpar::ColoringInput input(g, 0, ofVertices);
    lid_t *colors;
    engpar::EnGPar_KokkosColoring(&input, &colors);
    out << Longs(colors, colors + (ofVertices ? g->numLocalVtxs() : g->numLocalEdges())) << "\n";
    delete[] colors;
  } else if (name == "queue") {
    engpar::DiffusiveInput input(g);
    engpar::Queue *queue = engpar::createDistanceQueue(&input);
    Longs ids;
    queue->startIteration();
    for (auto at = queue->begin(); at != queue->end(); ++at) ids.push_back(g->globalID((*queue)[at]));
    delete queue;
    out << ids << "\n";
  } else if (name == "switch") {
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, one(), 0, &part);
    PCU_Switch_Comm(part);
  } else if (name == "split") {
    // The graph was built on a communicator that is gone by now.
    MPI_Comm built = PCU_Get_Comm(), small;
    MPI_Comm_dup(built, &small);
    MPI_Comm_free(&built);
    engpar::split(engpar::createGlobalSplitInput(g, small, MPI_COMM_WORLD, one(), 1.05),
                  engpar::ZOLTAN_PHG);
  } else if (name == "cut") {
    EdgePartitionMap map;
    PCU_Switch_Comm(MPI_COMM_WORLD);
    if (g->numEdgeTypes()) {
      zagi::ZoltanCutVertex cutter(g, PCU_Comm_Peers());
      cutter.run();
      cutter.createPtn(map);
    }
    g->migrate(map);
  } else if (name == "messages") {
    EnGPar_Set_Verbosity(1);
    EnGPar_Status_Message(2, "hidden\n");
    EnGPar_Status_Message(1, "shown %d\n", 1);
    EnGPar_Warning_Message("%s\n", "100%");
    const bool before = EnGPar_Hit_Error();
    EnGPar_Error_Message("wrong\n");
    out << Longs{before, EnGPar_Hit_Error()} << "\n";
  } else abort();
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  EnGPar_Initialize();
  in.open("script." + std::to_string(PCU_Comm_Self()));
  out.open("found." + std::to_string(PCU_Comm_Self()));
  out.precision(17);
  g = new binGraph;
  for (std::string name; in >> name;) call(name);
  destroyGraph(g);
  EnGPar_Finalize();
  return MPI_Finalize();
}
