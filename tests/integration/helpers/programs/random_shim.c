/* Loaded into a daemon to refuse it random bytes, as a sandbox may, while the file NO_RANDOM_FILE exists. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): it is the C library's switch for RTLD_NEXT. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
long syscall(long number, ...) {
  const char* file = getenv("NO_RANDOM_FILE");
  if (number == SYS_getrandom && file != NULL && access(file, F_OK) == 0) {
    errno = ENOSYS;
    return -1;
  }
  long words[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(list, long);
  va_end(list);
  long (*real)(long, ...) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "syscall");
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
