#include "background.hpp"

#include <mutex>
#include <thread>

namespace idmint::node {

// Carries one outcome to the event loop. Node frees a thread-safe function when its worker ends, whoever
// still holds it, so the thread uses it only under a lock that its finalizer also takes.
class Delivery {
 public:
  // Nothing if Node refuses.
  static std::shared_ptr<Delivery> to(napi_env env, napi_value callback) {
    auto delivery = std::make_shared<Delivery>();
    if (napi_create_threadsafe_function(env, callback, nullptr, new_string(env, "idmint"), 0, 1, nullptr,
                                        finalize, delivery.get(), call, &delivery->function_) != napi_ok)
      return nullptr;
    delivery->until_finalized_ = delivery;
    return delivery;
  }

  void send(Outcome outcome) {
    const std::lock_guard lock{mutex_};
    outcome_ = std::move(outcome);
    // One that is closing has released itself.
    if (function_ != nullptr &&
        napi_call_threadsafe_function(function_, nullptr, napi_tsfn_nonblocking) == napi_ok)
      napi_release_threadsafe_function(function_, napi_tsfn_release);
  }

  void release_loop(napi_env env) {
    if (function_ != nullptr) napi_unref_threadsafe_function(env, function_);
  }

 private:
  static void call(napi_env env, napi_value callback, void* self, void* /*data*/) {
    if (env == nullptr) return;  // The loop has ended, and `self` may be freed.
    napi_value outcome = new_outcome(env, static_cast<Delivery*>(self)->outcome_);
    napi_call_function(env, callback, callback, 1, &outcome, nullptr);
  }

  static void finalize(napi_env /*env*/, void* /*data*/, void* self) {
    const auto delivery = std::move(static_cast<Delivery*>(self)->until_finalized_);
    const std::lock_guard lock{delivery->mutex_};
    delivery->function_ = nullptr;
  }

  std::mutex mutex_;
  napi_threadsafe_function function_ = nullptr;
  Outcome outcome_;
  std::shared_ptr<Delivery> until_finalized_;
};

std::weak_ptr<Delivery> run_in_background(napi_env env, SharedGenerator generator, Request request,
                                          napi_value done) {
  const auto delivery = Delivery::to(env, done);
  if (!delivery) throw std::runtime_error{"Node could not prepare a callback; check this process's limits"};
  try {
    std::thread{[delivery, generator = std::move(generator), request = std::move(request)]() mutable {
      Outcome outcome = request(generator.get());
      generator.reset();  // so that a close() which follows the outcome closes at once
      delivery->send(std::move(outcome));
    }}.detach();
  } catch (const std::system_error& error) {
    delivery->send(Failure{IDMINT_ERR_SYSTEM, std::string{"cannot start a thread to wait for the daemon: "} +
                                                  error.what() + "; check this process's limits"});
  }
  return delivery;
}

void abandon(napi_env env, const std::weak_ptr<Delivery>& delivery) {
  if (const auto pending = delivery.lock()) pending->release_loop(env);
}

}  // namespace idmint::node
