/* The one way from C into Python. */
#ifndef ENGPAR_MESH_BRIDGE_H
#define ENGPAR_MESH_BRIDGE_H

#include <stdint.h>

/* Run the Python function "module.name" of this package's folder `native`, and return its status.
 * A word is an integer or an address. After a failure, em_last_error() has the message. */
int em_bridge_call(const char *name, const int64_t *words, int count);

#define P(address) ((int64_t)(intptr_t)(address))
#define WORDS(...) ((const int64_t[]){__VA_ARGS__})
#define CALL(name, ...) \
  em_bridge_call(name, WORDS(__VA_ARGS__), (int)(sizeof WORDS(__VA_ARGS__) / sizeof(int64_t)))

#endif
