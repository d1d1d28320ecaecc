#pragma once

#include <functional>
#include <memory>

namespace idmint::runtime {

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
