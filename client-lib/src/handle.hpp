#pragma once

#include <optional>
#include <string>
#include <variant>

#include "client-lib/src/connection.hpp"
#include "client-lib/src/supply.hpp"
#include "client-lib/src/ticket_lock.hpp"
#include "client-lib/src/time_field.hpp"
#include "protocol/base/fork_wiped.hpp"

namespace idmint::client {

// One generator, one connection and one Supply, shared by any number of threads.
//
// A call first tries the supply with no lock. If that has nothing, it takes the lock, and refills from the
// loan if it can, or else from the daemon.
class Handle {
 public:
  // The text is from a daemon that tells no style.
  using Result = std::variant<Taken, std::string, Refusal>;

  // A child of fork finds all of this zeroed: no IDs, no loan, no held lock, and no claim on the connection.
  // Programs hold its address, and not the handle's, so that the commonest calls touch one page less.
  struct Shared {
    Handle& handle() {
      if (owner.load(std::memory_order_relaxed) == nullptr) [[unlikely]]
        owner.store(static_cast<Handle*>(WipedMemory::owner_of(this)), std::memory_order_relaxed);
      return *owner.load(std::memory_order_relaxed);
    }

    Supply::Stock stock;
    std::atomic<Handle*> owner;
    alignas(64) bool owns_connection = false;
    TicketLock lock;
    std::optional<TimeField> time_field;  // under the lock
  };

  Handle(std::string name, std::string socket, const char* password_file, Millis timeout,
         ShouldStop should_stop);

  [[nodiscard]] Shared& shared() const { return *shared_; }
  [[nodiscard]] const std::string& name() const { return supply_.name(); }
  [[nodiscard]] std::string_view key_of(const Call& call) const { return supply_.key_of(call); }
  [[nodiscard]] bool makes_uuid4() const { return makes_uuid4_; }
  [[nodiscard]] const IdStyle* uuid4_style() const { return &uuid4_style_; }

  // For any call, with no lock.
  Taken take_at_once(const Call& call) { return supply_.take_at_once(call); }

  // This also refills from the loan, unless another thread has the lock.
  Taken take_without_waiting(const Call& call);

  // This also asks the daemon.
  Result take(const Call& call);

  // The latest style that the daemon has told, or else the one that it tells now.
  std::variant<const IdStyle*, Refusal> style();

  // When an integer ID was made. Only the first call asks the daemon.
  std::variant<UnixMs, Refusal> time_of(std::uint64_t id);

 private:
  [[nodiscard]] std::optional<Refusal> check_key(std::string_view key) const;
  [[nodiscard]] Result if_right_kind(const Call& call, const Taken& taken) const;
  [[nodiscard]] const IdStyle* style_with_text() const;

  // These need the lock.
  Result fetch(const Call& call, Deadline deadline);
  std::variant<LayoutReply, Refusal> ask_for_layout(Deadline deadline);
  std::variant<std::string, Refusal> ask(const Connection::Request& request, Deadline deadline,
                                         PassedPair* passed = nullptr);

  ForkWiped<Shared> shared_{this};
  std::atomic<bool> makes_uuid4_;
  Supply supply_;
  const Millis timeout_;
  Connection connection_;
  const IdStyle uuid4_style_{Form::uuid4};  // A static one would have a lock, which a fork could copy.
};

}  // namespace idmint::client
