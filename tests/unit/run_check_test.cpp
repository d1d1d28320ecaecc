#include "daemon/core/base/run_check.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/unit/catch.hpp"

namespace idmint::core {
namespace {

// Whether a process aborts if it issues 10 to 19, and then `run`, under a durable limit of 100.
bool aborts(Run run) {
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    ::close(STDERR_FILENO);
    std::signal(SIGABRT, SIG_DFL);
    RunCheck check;
    check.pass({10, 1, 10}, 100);
    check.pass(run, 100);
    ::_exit(0);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

TEST_CASE("a run that repeats an ID or reaches the durable limit aborts the process") {
  CHECK(!aborts({20, 1, 80}));
  CHECK(aborts({19, 1, 1}));
  CHECK(aborts({20, 1, 81}));
  CHECK(aborts({20, 40, 3}));
  CHECK(aborts({20, 0, 2}));
  CHECK(aborts({20, 1, 0}));
  CHECK(aborts({20, UINT64_MAX, 2}));
}

}  // namespace
}  // namespace idmint::core
