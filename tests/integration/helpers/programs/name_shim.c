// Gives the process the host name in HOST_NAME.
#include <stdio.h>
#include <stdlib.h>

int gethostname(char* name, size_t size) {
  return snprintf(name, size, "%s", getenv("HOST_NAME")) < 0 ? -1 : 0;
}
