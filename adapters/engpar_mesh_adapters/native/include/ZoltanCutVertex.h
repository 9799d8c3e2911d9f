/* Part of EnGPar's interface, as engpar-mesh serves it. */
#include "binGraph.h"
