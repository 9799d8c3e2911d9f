// The ranks, reductions, messages and timer of SCOREC's PCU, on EnGPar's communicator.
#ifndef ENGPAR_MESH_PCU_H
#define ENGPAR_MESH_PCU_H
#pragma GCC system_header

// A program that uses PUMI keeps PUMI's own, wherever that comes on the include path.
#if __has_include_next(<PCU.h>)
#include_next <PCU.h>
#elif !defined(PCU_H)

#include <cstring>
#include <map>
#include <vector>

#include "engpar_support.h"

#define PCU_SUCCESS 0

// There is nothing to start or free: MPI does all the work.
inline int PCU_Comm_Init() { return PCU_SUCCESS; }
inline int PCU_Comm_Free() { return PCU_SUCCESS; }
inline bool PCU_Comm_Initialized() { return true; }

inline MPI_Comm PCU_Get_Comm() { return engpar_mesh::comm(); }
inline void PCU_Switch_Comm(MPI_Comm comm) { EnGPar_Switch_Comm(comm); }
inline int PCU_Comm_Self() { return engpar_mesh::rank(); }
inline int PCU_Comm_Peers() { return engpar_mesh::size(); }
inline void PCU_Barrier() { MPI_Barrier(PCU_Get_Comm()); }
inline double PCU_Time() { return MPI_Wtime(); }

// Each line declares two calls: PCU_Add_Ints(values, n) works in place, and PCU_Add_Int(x) returns.
#define ENGPAR_MESH_PCU_PAIR(name, type, statement)       \
  inline void PCU_##name##s(type *values, size_t count) { \
    const int n = static_cast<int>(count);                \
    statement;                                            \
  }                                                       \
  inline type PCU_##name(type value) {                    \
    PCU_##name##s(&value, 1);                             \
    return value;                                         \
  }
#define ENGPAR_MESH_PCU_REDUCE(datatype, op) \
  MPI_Allreduce(MPI_IN_PLACE, values, n, datatype, op, PCU_Get_Comm())
#define ENGPAR_MESH_PCU_ALL(name, type, datatype)                                   \
  ENGPAR_MESH_PCU_PAIR(Add_##name, type, ENGPAR_MESH_PCU_REDUCE(datatype, MPI_SUM)) \
  ENGPAR_MESH_PCU_PAIR(Min_##name, type, ENGPAR_MESH_PCU_REDUCE(datatype, MPI_MIN)) \
  ENGPAR_MESH_PCU_PAIR(Max_##name, type, ENGPAR_MESH_PCU_REDUCE(datatype, MPI_MAX)) \
  ENGPAR_MESH_PCU_PAIR(                                                             \
      Exscan_##name, type,                                                          \
      MPI_Exscan(MPI_IN_PLACE, values, n, datatype, MPI_SUM, PCU_Get_Comm());       \
      if (PCU_Comm_Self() == 0) std::fill_n(values, n, 0))

ENGPAR_MESH_PCU_ALL(Int, int, MPI_INT)
ENGPAR_MESH_PCU_ALL(Long, long, MPI_LONG)
ENGPAR_MESH_PCU_ALL(SizeT, size_t, MPI_UNSIGNED_LONG)
ENGPAR_MESH_PCU_ALL(Double, double, MPI_DOUBLE)

inline int PCU_Or(int condition) { return PCU_Max_Int(condition != 0); }
inline int PCU_And(int condition) { return PCU_Min_Int(condition != 0); }

// A phase of messages: begin, pack, send on every rank, then unpack for as long as PCU_Comm_Receive
// returns true. What is packed for one rank is one message. They arrive in their senders' order.

namespace engpar_mesh {

struct Phase {
  std::map<int, std::string> packed;
  cengpar_messages arrived = {};
  int count = 0, current = -1, unread = 0;
};
inline Phase &phase() {
  static Phase state;
  return state;
}
inline FILE *&debugFile() {
  static FILE *file = NULL;
  return file;
}

}  // namespace engpar_mesh

inline void PCU_Comm_Begin() { engpar_mesh::phase() = engpar_mesh::Phase(); }
inline int PCU_Comm_Pack(int rank, const void *data, size_t size) {
  engpar_mesh::phase().packed[rank].append(static_cast<const char *>(data), size);
  return PCU_SUCCESS;
}
inline int PCU_Comm_Send() {
  engpar_mesh::Phase &phase = engpar_mesh::phase();
  std::vector<int32_t> ranks;
  std::vector<int64_t> sizes;
  std::string bytes;
  for (const auto &message : phase.packed) {
    ranks.push_back(message.first);
    sizes.push_back(message.second.size());
    bytes += message.second;
  }
  PCU_Comm_Begin();
  phase.count =
      cengpar_exchange(ranks.size(), ranks.data(), sizes.data(), bytes.data(), &phase.arrived);
  return PCU_SUCCESS;
}
// Goes on to the next message, if there is one.
inline bool PCU_Comm_Listen() {
  engpar_mesh::Phase &phase = engpar_mesh::phase();
  if (phase.current + 1 >= phase.count) return false;
  ++phase.current;
  phase.unread = phase.arrived.offsets[phase.current + 1] - phase.arrived.offsets[phase.current];
  return true;
}
inline bool PCU_Comm_Unpacked() { return engpar_mesh::phase().unread == 0; }
inline bool PCU_Comm_Receive() {
  while (PCU_Comm_Unpacked())
    if (!PCU_Comm_Listen()) return false;
  return true;
}
inline int PCU_Comm_Sender() {
  const engpar_mesh::Phase &phase = engpar_mesh::phase();
  if (phase.current < 0) cengpar_fail("no message has been received yet");
  return phase.arrived.senders[phase.current];
}
inline int PCU_Comm_Unpack(void *data, size_t size) {
  engpar_mesh::Phase &phase = engpar_mesh::phase();
  if (size > static_cast<size_t>(phase.unread)) cengpar_fail("more is unpacked than was packed");
  if (size == 0) return PCU_SUCCESS;
  memcpy(data, phase.arrived.bytes + phase.arrived.offsets[phase.current + 1] - phase.unread, size);
  phase.unread -= size;
  return PCU_SUCCESS;
}
#define PCU_COMM_PACK(rank, value) PCU_Comm_Pack(rank, &(value), sizeof(value))
#define PCU_COMM_UNPACK(value) PCU_Comm_Unpack(&(value), sizeof(value))

// Once it is open, PCU_Debug_Print adds to this rank's file debugRANK.txt.
inline void PCU_Debug_Open() {
  FILE *&file = engpar_mesh::debugFile();
  const std::string name = "debug" + std::to_string(PCU_Comm_Self()) + ".txt";
  if (!file && !(file = fopen(name.c_str(), "a")))
    cengpar_fail((name + " cannot be opened").c_str());
}
inline void PCU_Debug_Print(const char *format, ...) {
  if (!engpar_mesh::debugFile()) return;
  va_list values;
  va_start(values, format);
  vfprintf(engpar_mesh::debugFile(), format, values);
  va_end(values);
  fflush(engpar_mesh::debugFile());
}

#endif
#endif
