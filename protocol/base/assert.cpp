#include "protocol/base/assert.hpp"

#include <cstdio>
#include <cstdlib>

void idmint::assertion_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "idmint has a bug, and stops so that no ID is repeated: %s is false at %s:%d\n",
               condition, file, line);
  std::abort();
}
