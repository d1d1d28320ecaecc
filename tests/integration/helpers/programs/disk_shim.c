/* Loaded into a daemon to make its disk slow, or to kill it in the middle of a save.
 *   DISK_DELAY_FILE  names a file; while that exists, each write first waits as many milliseconds as the file
 * says. DISK_KILL_AT     is the number of the write or sync at which the process dies. A write gets half
 * done. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_last_call(void) {
  static long calls;
  const char* last = getenv("DISK_KILL_AT");
  return last != NULL && ++calls == strtol(last, NULL, 10);
}

static void delay(void) {
  const char* path = getenv("DISK_DELAY_FILE");
  FILE* file = path != NULL ? fopen(path, "r") : NULL;
  if (file == NULL) return;
  char text[16] = "";
  if (fgets(text, sizeof text, file) != NULL) usleep((useconds_t)strtoul(text, NULL, 10) * 1000);
  fclose(file);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  delay();
  const int dies = is_last_call();
  const ssize_t written = syscall(SYS_pwrite64, file, bytes, dies ? count / 2 : count, offset);
  if (dies) raise(SIGKILL);
  return written;
}

int fdatasync(int file) {
  if (is_last_call()) raise(SIGKILL);
  return (int)syscall(SYS_fdatasync, file);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
