#pragma once

#include <memory>

#include "daemon/core/store/store_queue.hpp"

namespace idmint::core {

// Adds that must all be answered, however many jobs that takes. One that met a lock or got no answer is sent
// again, so it may be applied twice. Those that have not started are dropped with the batch.
class AddBatch {
 public:
  explicit AddBatch(std::vector<Add> adds)
      : state_(std::make_shared<State>(
            State{.results = Added(adds.size(), Locked{}), .adds = std::move(adds)})) {}

  // Sends what is due. It succeeds once each result is Counted, Missing or a refusal.
  Outcome<> advance(StoreQueue& store, BootMs now) {
    constexpr Millis retry_after = 20ms;
    State& state = *state_;
    if (state.unanswered == 0 && now >= state.retry_at && !store.health().down(now)) {
      state.retry_at = now + retry_after;
      for (std::size_t index = 0; index < state.adds.size(); ++index)
        if (std::holds_alternative<Locked>(state.results[index])) send(store, index);
    }
    if (state.answered == state.adds.size()) return {};
    if (store.health().stalled(now) || (state.unanswered > 0 && !state.met_lock))
      return store.wait_for_job(now);
    if (!state.met_lock) return Wait{state.retry_at, "a shared store; see `idmint status`"};
    return Wait{std::max(state.retry_at, now + retry_after),
                "a row in the store, which is locked; end the transaction that holds the lock"};
  }

  // Has those that were refused sent again at that time.
  void retry_refused(BootMs time) {
    state_->retry_at = time;
    for (AddResult& result : state_->results) {
      if (!std::holds_alternative<StoreError>(result)) continue;
      result = Locked{};
      --state_->answered;
    }
  }

  [[nodiscard]] const std::vector<Add>& adds() const { return state_->adds; }
  [[nodiscard]] const Added& results() const { return state_->results; }

  // The first refusal, if there is any.
  [[nodiscard]] std::optional<Refusal> refusal() const {
    for (std::size_t index = 0; index < adds().size(); ++index) {
      if (const auto* error = std::get_if<StoreError>(&results()[index]))
        return Refusal{Code::unavailable,
                       fmt::format("store key {}: {}", quote(adds()[index].key), error->what())};
    }
    return std::nullopt;
  }

 private:
  struct State {
    Added results;  // Locked stands for one that is still to come.
    std::vector<Add> adds;
    std::size_t answered = 0;
    std::size_t unanswered = 0;  // of those that are with the store
    BootMs retry_at;
    bool met_lock = false;
  };

  void send(StoreQueue& store, std::size_t index) {
    ++state_->unanswered;
    store.add_when_free([weak = std::weak_ptr{state_}, index]() -> std::optional<StoreQueue::PlannedAdd> {
      const std::shared_ptr<State> state = weak.lock();
      if (!state) return std::nullopt;
      return StoreQueue::PlannedAdd{state->adds[index], [state, index](const AddResult& result) {
                                      --state->unanswered;
                                      state->met_lock =
                                          state->met_lock || std::holds_alternative<Locked>(result);
                                      if (!is_answer(result)) return;
                                      state->results[index] = result;
                                      ++state->answered;
                                    }};
    });
  }

  static bool is_answer(const AddResult& result) {
    const auto* error = std::get_if<StoreError>(&result);
    return error != nullptr ? error->kind == StoreError::Kind::refused
                            : !std::holds_alternative<Locked>(result);
  }

  std::shared_ptr<State> state_;
};

}  // namespace idmint::core
