// Gives the host name two.test the addresses 127.0.0.2 and 127.0.0.1, in that order.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): it is the C library's switch for RTLD_NEXT.
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints,
                struct addrinfo** found) {
  int (*real)(const char*, const char*, const struct addrinfo*, struct addrinfo**) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "getaddrinfo");
  if (name == NULL || strcmp(name, "two.test") != 0) return real(name, service, hints, found);
  const int error = real("127.0.0.2", service, hints, found);
  if (error != 0) return error;
  struct addrinfo* last = *found;
  while (last->ai_next != NULL) last = last->ai_next;
  return real("127.0.0.1", service, hints, &last->ai_next);
}
