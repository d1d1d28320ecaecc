#pragma once

#include <string>

#include "client-lib/src/batch_size.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "tests/simulation/world.hpp"

namespace idmint::sim {

// A program with one handle, on the library's real buffer and batch sizing. It calls in bursts.
class App {
 public:
  App(World& world, Host& host, std::string name);

 private:
  void call();
  void refill();
  void on_reply(const std::optional<core::Reply>& reply);
  void give(std::uint64_t id);
  [[nodiscard]] Millis coarse_now() const { return world_.time - world_.time % kernel_tick; }

  World& world_;
  Host& host_;
  std::string name_;
  client::RunBuffer buffer_;
  client::BatchSize batch_;

  std::size_t calls_left_ = 0;
  Millis pace_{0};
  Millis called_at_{0};
  Millis asked_at_{0};
  Millis granted_at_{0};
  std::uint32_t count_ = 0;
  std::optional<std::uint64_t> last_;
  std::size_t era_ = 0;
};

}  // namespace idmint::sim
