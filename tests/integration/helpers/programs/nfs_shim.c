/* Loaded into a daemon to give it the locks of NFS, where an exclusive one needs a file that is open for
 * writing. With NO_LOCK_SERVER set there are no locks at all. Only a socket's lock file is affected. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_beside_socket(int file) {
  char link[32];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/s.lock") != NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
int flock(int file, int operation) {
  const int has_server = getenv("NO_LOCK_SERVER") == NULL;
  const int is_writable = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
  if (!is_beside_socket(file) || (has_server && is_writable)) return (int)syscall(SYS_flock, file, operation);
  errno = has_server ? EBADF : ENOLCK;
  return -1;
}
