// EnGPar's set-up calls, served by engpar-mesh.
#ifndef ENGPAR_MESH_ENGPAR_SUPPORT_H
#define ENGPAR_MESH_ENGPAR_SUPPORT_H

#include <mpi.h>

// Programs written for EnGPar rely on its headers to bring these.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "cengpar.h"

inline void EnGPar_Initialize(int /* verbosity */ = 0) { cengpar_initialize(); }
inline void EnGPar_Finalize() { cengpar_finalize(); }
inline void EnGPar_Switch_Comm(MPI_Comm comm) { cengpar_setftncommunicator(MPI_Comm_c2f(comm)); }

// No log of calls is kept.
inline void EnGPar_Open_Log() {}
inline void EnGPar_Close_Log() {}

#ifndef PCU_H  // a program that uses PUMI includes its own PCU.h first
inline int PCU_Comm_Self() { return cengpar_rank(); }
inline int PCU_Comm_Peers() { return cengpar_size(); }
#endif

#endif
