#pragma once

#include <csignal>
#include <functional>
#include <memory>

namespace idmint::runtime {

// Blocks all signals while a thread is started, so that it inherits the mask. A signal must reach the event
// loop even while that thread is stuck on a frozen disk.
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

// A thread for calls that may block. It runs its tasks in order, and gets no signals.
class Worker {
 public:
  Worker();
  Worker(Worker&&) = delete;
  ~Worker();  // It waits for the task that is running, and drops the others.

  void run(std::function<void()> task);

 private:
  struct Thread;

  std::unique_ptr<Thread> thread_;
};

}  // namespace idmint::runtime
