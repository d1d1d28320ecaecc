#pragma once

#include <csignal>

namespace idmint::runtime {

// A new thread inherits the mask. A signal must reach the event loop even while that thread is stuck on a
// frozen disk.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(SignalsBlocked&&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace idmint::runtime
