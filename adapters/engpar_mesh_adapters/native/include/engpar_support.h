// EnGPar's set-up calls and messages, served by engpar-mesh.
#ifndef ENGPAR_MESH_ENGPAR_SUPPORT_H
#define ENGPAR_MESH_ENGPAR_SUPPORT_H

#include <mpi.h>
#include <sys/resource.h>

// Programs written for EnGPar rely on its headers to bring these.
#include <algorithm>
#include <cassert>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>

#include "cengpar.h"

// What these headers share, and programs have no need of.
namespace engpar_mesh {

inline MPI_Comm comm() {
  const int handle = *cengpar_communicator();
  return handle == -1 ? MPI_COMM_WORLD : MPI_Comm_f2c(handle);
}
inline int rank() {
  int number;
  MPI_Comm_rank(comm(), &number);
  return number;
}
inline int size() {
  int number;
  MPI_Comm_size(comm(), &number);
  return number;
}

struct Messages {
  int verbosity;
  bool hasError;
};
inline Messages &messages() {
  static Messages state = {0, false};
  return state;
}

}  // namespace engpar_mesh

inline void EnGPar_Set_Verbosity(int level) { engpar_mesh::messages().verbosity = level; }
inline bool EnGPar_Check_Verbosity(int level) { return level <= engpar_mesh::messages().verbosity; }

inline void EnGPar_Initialize(int verbosity = 0) {
  EnGPar_Set_Verbosity(verbosity);
  cengpar_initialize();
}
inline void EnGPar_Finalize() { cengpar_finalize(); }
inline void EnGPar_Switch_Comm(MPI_Comm comm) { cengpar_setftncommunicator(MPI_Comm_c2f(comm)); }

// Messages take printf's arguments, and start as EnGPar's do, for the scripts that read them.
#define ENGPAR_MESH_PRINT(stream, start)                           \
  va_list values;                                                  \
  va_start(values, format);                                        \
  vfprintf(stream, (start + std::string(format)).c_str(), values); \
  va_end(values)

inline void EnGPar_Status_Message(const char *format, ...) { ENGPAR_MESH_PRINT(stdout, "ENGPAR "); }
inline void EnGPar_Status_Message(int level, const char *format, ...) {
  if (!EnGPar_Check_Verbosity(level)) return;
  ENGPAR_MESH_PRINT(stdout, "ENGPAR ");
}
inline void EnGPar_Warning_Message(const char *format, ...) {
  ENGPAR_MESH_PRINT(stdout, "[WARNING] ENGPAR ");
}
inline void EnGPar_Error_Message(const char *format, ...) {
  engpar_mesh::messages().hasError = true;
  ENGPAR_MESH_PRINT(stderr, "[ERROR] ENGPAR ");
}
#undef ENGPAR_MESH_PRINT

// Whether there has been an error message, or a failed checkValidity, since EnGPar_Start_Test.
inline bool EnGPar_Hit_Error() { return engpar_mesh::messages().hasError; }
inline void EnGPar_Start_Test() { engpar_mesh::messages().hasError = false; }

// The most memory that this process has had resident, in bytes.
inline double EnGPar_Peak_Memory() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

// No log of calls is kept.
inline void EnGPar_Open_Log() {}
inline void EnGPar_Close_Log() {}
inline bool EnGPar_Is_Log_Open() { return false; }
inline void EnGPar_Log_Function(const char *) {}
inline void EnGPar_End_Function() {}

#include <PCU.h>

#endif
