#include "daemon/runtime/worker.hpp"

#include <csignal>

namespace idmint::stores {

Worker::Worker() : thread_([this] { run(); }) {}

Worker::~Worker() {
  post([this] { ending_ = true; });
  thread_.join();
}

void Worker::post(std::function<void()> task) {
  {
    const std::lock_guard lock{mutex_};
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void Worker::run() {
  // A signal must reach the event loop even while this thread is stuck on a frozen disk.
  sigset_t stops{};
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  while (!ending_) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return !tasks_.empty(); });
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace idmint::stores
