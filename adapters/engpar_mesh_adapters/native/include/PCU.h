// The ranks, reductions and timer of SCOREC's PCU, on EnGPar's communicator.
#ifndef ENGPAR_MESH_PCU_H
#define ENGPAR_MESH_PCU_H
#pragma GCC system_header

// A program that uses PUMI keeps PUMI's own, wherever that comes on the include path.
#if __has_include_next(<PCU.h>)
#include_next <PCU.h>
#elif !defined(PCU_H)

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

#endif
#endif
