#pragma once

#include <map>
#include <string>
#include <vector>

#include "client-lib/src/key_places.hpp"
#include "client-lib/src/known_styles.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "protocol/base/fork_wiped.hpp"
#include "tests/simulation/world.hpp"

namespace idmint::sim {

// A program with one handle, on the library's real buffers, batch sizes, table of keys, styles and way of
// taking from a loan. It calls in bursts, and may be suspended at any step of a take. If it names keys in its
// calls, it uses all of its generator's.
class App {
 public:
  App(World& world, Host& host, const std::string& name);

 private:
  struct OfName {
    client::RunBuffer buffer;
    client::LastBatch last_batch;
    Millis granted_at{0};
    std::optional<std::uint64_t> last;
    std::size_t order_number = 0;
  };

  void call();
  void take_lent();
  void go_on_taking(const std::shared_ptr<SuspendableTake>& taking, const Checker::LentCall& lent_call,
                    std::size_t order_number);
  void refill();
  void on_reply(const std::optional<core::Reply>& reply);
  void keep(const Run& run, Millis window);
  void give(std::uint64_t id);
  [[nodiscard]] Abilities abilities() const;
  [[nodiscard]] client::PackedKey key() const { return client::PackedKey{split_name(name_).key}; }
  [[nodiscard]] bool is_keyed() const;
  [[nodiscard]] Millis coarse_now() const { return world_.time - world_.time % kernel_tick; }

  World& world_;
  Host& host_;
  Abilities abilities_;
  World::Client client_;
  std::vector<std::string> names_;
  std::map<std::string, OfName> of_name_;

  std::shared_ptr<LentPages> pages_;
  std::size_t pages_order_number_ = 0;
  LoanNote loan_;
  ForkWiped<client::KeyPlaces> places_;
  client::KnownStyles styles_;
  const IdStyle* style_ = nullptr;  // the latest
  bool may_take_own_word_ = false;

  // Of the present burst, and call.
  std::size_t calls_left_ = 0;
  Millis pace_{0};
  std::string name_;
  Millis called_at_{0};
  Millis asked_at_{0};
  std::uint32_t count_ = 0;
};

}  // namespace idmint::sim
