#pragma once

#include <ctime>
#include <string>
#include <variant>

#include "client-lib/src/batch_size.hpp"
#include "client-lib/src/borrowed_cursor.hpp"
#include "client-lib/src/connection.hpp"
#include "client-lib/src/key_buffers.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "client-lib/src/text_buffer.hpp"
#include "client-lib/src/ticket_lock.hpp"
#include "protocol/base/fork_wiped.hpp"

namespace idmint::client {

// Behind the precise clock by up to one kernel tick, and several times cheaper to read.
inline Instant coarse_now() {
  timespec time;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds{time.tv_sec} + Instant{time.tv_nsec};
}

// One generator, one connection, one loan and one buffer, shared by any number of threads. Once it is asked
// for a key or for text, it also has buffers for those.
//
// A call first tries the loan or the buffer, with no lock. If neither has an ID, it takes the lock and
// refills the buffer: with a run from the loan if it can, or else from the daemon.
class Handle {
 public:
  Handle(std::string name, std::string socket, Millis timeout);
  Handle(Handle&&) = delete;
  ~Handle() { shared_->loan.unmap(); }

  [[nodiscard]] bool needs_no_daemon() const { return needs_no_daemon_; }

  // The fast path: up to `wanted` values from the lent cursor or else the buffer, or none.
  Run take_at_once(Form form, std::uint32_t wanted) {
    return takes_from_loan() ? take_lent(form, wanted) : take_buffered(form, wanted);
  }

  [[nodiscard]] bool takes_from_loan() const { return shared_->loan.is_open(); }
  Run take_lent(Form form, std::uint32_t wanted) { return shared_->loan.take_directly(form, wanted); }
  Run take_buffered(Form form, std::uint32_t wanted) {
    return shared_->buffer.take(form, wanted, coarse_now());
  }

  // Gives from 1 to `wanted` numbers, and asks the daemon if it has to. It refuses if the generator makes
  // UUIDs and the caller wants integers, or the reverse.
  std::variant<Grant, Refusal> take(std::size_t wanted, bool wants_uuids);

  // Gives one integer of the counter with that key.
  std::variant<Grant, Refusal> take_for(std::string_view key);

  // Gives one ID of any kind as text.
  std::variant<std::string, Refusal> take_text(std::optional<std::string_view> key);

 private:
  // A child of fork finds all of this zeroed: no IDs, no loan, no held lock, and no claim on the connection.
  struct Shared {
    RunBuffer buffer;
    BorrowedCursor loan;
    alignas(64) BatchSize batch;
    bool owns_connection = false;
    bool has_asked = false;
    TicketLock lock;
  };

  struct Refill {
    std::string_view name;
    RunBuffer& buffer;
    BatchSize& batch;
    std::uint32_t wanted = 1;
    bool wants_uuids = false;
    BorrowedCursor* loan = nullptr;  // Only the handle's own name has one.
  };

  [[nodiscard]] std::variant<std::string, Refusal> name_with(std::string_view key) const;
  std::variant<std::string, Refusal> ask(NextRequest request, Deadline deadline, Instant& asked_at,
                                         Connection::Passed* passed = nullptr);
  std::variant<Grant, Refusal> refill(const Refill& what, Deadline deadline);
  std::variant<Grant, Refusal> fetch(const Refill& what, std::uint32_t batch, Deadline deadline,
                                     Instant& asked_at);
  std::variant<Grant, Refusal> ask_for_run(const NextRequest& request, Deadline deadline, Instant& asked_at,
                                           Connection::Passed* passed = nullptr);
  std::optional<Refusal> skip_repeats(Deadline deadline);
  [[nodiscard]] std::variant<Grant, Refusal> check_kind(std::variant<Grant, Refusal> taken,
                                                        bool wants_uuids) const;

  ForkWiped<Shared> shared_;
  const std::string name_;
  std::atomic<bool> needs_no_daemon_;  // it makes uuid4
  const Millis timeout_;
  Connection connection_;
  LazyForkWiped<KeyBuffers> key_buffers_;
  LazyForkWiped<TextBuffer> texts_;
};

}  // namespace idmint::client
