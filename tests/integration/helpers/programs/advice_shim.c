/* Loaded into a program to take MADV_WIPEONFORK away. With ADVICE_FAILS set it is refused, as gVisor does.
 * Otherwise it is taken and not followed, as after a restore by CRIU before 4.2. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
int madvise(void* address, size_t length, int advice) {
  if (advice != MADV_WIPEONFORK) return (int)syscall(SYS_madvise, address, length, advice);
  errno = EINVAL;
  return getenv("ADVICE_FAILS") != NULL ? -1 : 0;
}
