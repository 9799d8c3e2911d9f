#include "binGraph.h"
