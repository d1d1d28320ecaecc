/* Loaded before libfaketime, which would shift the absolute times that Asio gives to a due timer. */
#include <sys/syscall.h>
#include <unistd.h>

int timerfd_settime(int timer, int flags, const void* value, void* old_value) {
  return (int)syscall(SYS_timerfd_settime, timer, flags, value, old_value);
}
