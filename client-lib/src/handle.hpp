#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <variant>

#include "client-lib/src/borrowed_loan.hpp"
#include "client-lib/src/connection.hpp"
#include "client-lib/src/key_buffers.hpp"
#include "client-lib/src/key_places.hpp"
#include "client-lib/src/known_styles.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "client-lib/src/ticket_lock.hpp"
#include "protocol/base/fork_wiped.hpp"
#include "protocol/base/parse.hpp"

namespace idmint::client {

// Behind the precise clock by up to one kernel tick, and several times cheaper to read.
inline Instant coarse_now() {
  timespec time;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds{time.tv_sec} + Instant{time.tv_nsec};
}

// What a caller wants.
struct Call {
  enum class Kind : std::uint8_t { integers, uuid, text };

  Kind kind = Kind::integers;
  std::optional<std::string_view> key;  // if it names one
  std::uint32_t count = 1;
};

// From 1 to a call's count of numbers, or none, with the style that makes them IDs. Any @field is filled in.
struct Taken {
  Run run;
  const IdStyle* style = nullptr;

  explicit operator bool() const { return run.count > 0; }
};

// One generator, one connection and one loan, shared by any number of threads.
//
// Every kind of ID starts as a number, which comes in one of two ways. A counter key that is named in the
// call, and a serial, are *keyed*: each has its place in the loan, or else a buffer of its own. All other
// numbers are the handle's *own*, and come from the loan's own word or from one buffer. A call first tries
// those with no lock. If they have nothing, it takes the lock, and refills from the loan if it can, or else
// from the daemon.
//
// Each word and buffer notes the style that its numbers came with, and serves only a call that has that style
// in hand. So no number is ever written with another period's date, or another config's format.
class Handle {
 public:
  // The text is from a daemon that tells no style.
  using Result = std::variant<Taken, std::string, Refusal>;

  // A child of fork finds all of this zeroed: no IDs, no loan, no held lock, and no claim on the connection.
  // Programs hold its address, and not the handle's, so that the commonest calls touch one page less.
  struct Shared {
    // The shortest way, for those calls: one integer or UUIDv7, with no key.
    Run take_plain(Form form) {
      const IdStyle* plain = plain_styles[static_cast<std::size_t>(form)].load(std::memory_order_acquire);
      if (plain == nullptr) return {};
      return take_own(plain, 1);
    }

    Run take_own(const IdStyle* own_style, std::uint32_t wanted) {
      if (loan.is_open()) return loan.take_directly(own_style, wanted);
      return buffer.take(own_style, wanted, coarse_now());
    }

    Handle& handle() {
      if (owner.load(std::memory_order_relaxed) == nullptr) [[unlikely]]
        owner.store(static_cast<Handle*>(WipedMemory::owner_of(this)), std::memory_order_relaxed);
      return *owner.load(std::memory_order_relaxed);
    }

    RunBuffer buffer;
    std::atomic<const IdStyle*> style;  // the latest
    // The same by its form, unless it has an @field or is a serial's.
    std::array<std::atomic<const IdStyle*>, 2> plain_styles;
    BorrowedLoan loan;
    std::atomic<Handle*> owner;
    alignas(64) LastBatch last_batch;
    bool owns_connection = false;
    bool has_asked = false;
    TicketLock lock;
  };

  Handle(std::string name, std::string socket, Millis timeout);
  Handle(Handle&&) = delete;
  ~Handle() { shared_->loan.unmap(); }

  [[nodiscard]] Shared& shared() const { return *shared_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string_view key_of(const Call& call) const { return call.key.value_or(own_key_); }
  [[nodiscard]] bool makes_uuid4() const { return makes_uuid4_; }
  [[nodiscard]] const IdStyle* uuid4_style() const { return &uuid4_style_; }

  // For any call, with no lock.
  Taken take_at_once(const Call& call) {
    const std::optional<Way> way = way_of(call);
    if (!way) return {};
    if (way->is_keyed) return {take_keyed(PackedKey{key_of(call)}, way->style, call.count), way->style};
    return way->finish(shared_->take_own(way->style, call.count));
  }

  // This also refills from the loan, unless another thread has the lock.
  Taken take_without_waiting(const Call& call);

  // This also asks the daemon.
  Result take(const Call& call);

  // The latest style that the daemon has told, or else the one that it tells now.
  std::variant<const IdStyle*, Refusal> style();

 private:
  // Where a call's numbers come from under one style.
  struct Way {
    const IdStyle* style;
    bool is_keyed = false;
    std::uint64_t field_bits = 0;

    [[nodiscard]] Taken finish(Run run) const {
      return {{run.first | field_bits, run.stride, run.count}, style};
    }
  };

  // A run from the daemon or the loan, with any @field left at 0.
  struct Fetched {
    Grant grant;
    const IdStyle* style;
    Instant asked_at;  // by the coarse clock
  };

  using Answer = std::variant<Fetched, std::string, Refusal>;

  static bool is_keyed(const Call& call, const IdStyle* style) {
    return style == nullptr ? call.key.has_value()
                            : style->text == IdStyle::Text::serial || (call.key && style->field_mask == 0);
  }

  static bool gives(const IdStyle& style, Call::Kind kind) {
    if (kind == Call::Kind::text) return style.text != IdStyle::Text::unknown;
    return (style.form == Form::integer) == (kind == Call::Kind::integers) &&
           style.text != IdStyle::Text::serial;
  }

  // Nothing if only the daemon can serve the call, or say why not.
  [[nodiscard]] std::optional<Way> way_of(const Call& call) const {
    const IdStyle* style = shared_->style.load(std::memory_order_acquire);
    if (style == nullptr || !gives(*style, call.kind)) return std::nullopt;
    if (call.key && (!own_key_.empty() || call.key->empty() || !PackedKey::can_hold(*call.key)))
      return std::nullopt;
    if (style->field_mask == 0) return Way{style, is_keyed(call, style)};
    const std::optional<std::uint64_t> value = to_number(key_of(call));
    return value ? std::optional{Way{style, false, field_bits(style->field_mask, *value)}} : std::nullopt;
  }

  Run take_keyed(const PackedKey& key, const IdStyle* style, std::uint32_t wanted) {
    KeyPlaces* places = key_places_.if_made();
    if (const auto found = places != nullptr ? places->find(key) : std::nullopt; found && found->has_place())
      return found->style() == style ? shared_->loan.take_placed(*found, wanted) : Run{};
    KeyBuffers* buffers = key_buffers_.if_made();
    return buffers != nullptr ? buffers->slot_for(key).take(key, style, wanted, coarse_now()) : Run{};
  }

  [[nodiscard]] std::variant<std::string, Refusal> name_for(const Call& call) const;
  [[nodiscard]] Result finish(const Call& call, Run run, const IdStyle* style) const;

  // The rest need the lock.
  Taken take_at_hand(const Call& call);
  std::uint32_t empty_own_buffer(Instant now);
  Run keep_own(const Fetched& fetched, std::uint32_t wanted, Instant now);
  [[nodiscard]] std::uint32_t most_to_fetch(const Call& call) const;
  Answer fetch_own(const Call& call, NextRequest request, Deadline deadline);
  Answer fetch_keyed(const Call& call, NextRequest request, Deadline deadline);
  std::optional<Refusal> skip_past(std::uint64_t highest, NextRequest request, Deadline deadline);
  Answer ask_for_run(NextRequest request, Deadline deadline);
  std::variant<std::string, Refusal> ask(const Connection::Request& request, Deadline deadline,
                                         Connection::Passed* passed = nullptr);
  const IdStyle* adopt(IdStyle&& told);

  ForkWiped<Shared> shared_{this};
  LazyForkWiped<KeyPlaces> key_places_;
  LazyForkWiped<KeyBuffers> key_buffers_;
  std::atomic<bool> makes_uuid4_;
  const std::string name_;
  const std::string_view own_key_;  // in `name_`
  const Millis timeout_;
  Connection connection_;
  KnownStyles styles_;
  const IdStyle uuid4_style_{Form::uuid4};  // A static one would have a lock, which a fork could copy.
};

}  // namespace idmint::client
