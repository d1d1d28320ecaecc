#pragma once

#include <string>

#include "client-lib/src/batch_size.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "tests/simulation/world.hpp"

namespace idmint::sim {

// A program with one handle, on the library's real buffer, batch sizing and way of taking from a lent cursor.
// It calls in bursts, and may be suspended at any step of a take.
class App {
 public:
  App(World& world, Host& host, std::string name);

 private:
  void call();
  void take_lent();
  void go_on_taking(const std::shared_ptr<SuspendableTake>& taking, const Checker::LentCall& lent_call,
                    std::size_t order_number);
  void refill();
  void on_reply(const std::optional<core::Reply>& reply);
  void on_granted(const Grant& grant);
  void give(std::uint64_t id);
  [[nodiscard]] Millis coarse_now() const { return world_.time - world_.time % kernel_tick; }

  World& world_;
  Host& host_;
  std::string name_;
  bool can_borrow_;
  World::Client client_;
  std::shared_ptr<LentPages> pages_;
  LoanNote loan_;
  client::RunBuffer buffer_;
  client::BatchSize batch_;

  std::size_t calls_left_ = 0;
  Millis pace_{0};
  Millis called_at_{0};
  Millis asked_at_{0};
  Millis granted_at_{0};
  std::uint32_t count_ = 0;
  std::optional<std::uint64_t> last_;
  std::size_t order_number_ = 0;
  std::size_t pages_order_number_ = 0;
};

}  // namespace idmint::sim
