#include "daemon/runtime/worker.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "daemon/runtime/memory.hpp"

namespace idmint::runtime {

struct Worker::Thread {
  boost::asio::thread_pool pool{1};
};

Worker::Worker() {
  prepare_memory();
  const SignalsBlocked blocked;
  thread_ = std::make_unique<Thread>();
}

Worker::~Worker() = default;

void Worker::run(std::function<void()> task) { boost::asio::post(thread_->pool, std::move(task)); }

}  // namespace idmint::runtime
