#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "client-lib/src/borrowed_loan.hpp"
#include "client-lib/src/key_buffers.hpp"
#include "client-lib/src/key_places.hpp"
#include "client-lib/src/known_styles.hpp"
#include "client-lib/src/run_buffer.hpp"
#include "protocol/base/fork_wiped.hpp"
#include "protocol/base/parse.hpp"

namespace idmint::client {

// Behind the precise clock by up to one kernel tick, and several times cheaper to read.
inline Instant coarse_now() {
  timespec time;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds{time.tv_sec} + Instant{time.tv_nsec};
}

inline Instant precise_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

// What a caller wants.
struct Call {
  enum class Kind : std::uint8_t { integers, uuid, text };

  Kind kind = Kind::integers;
  std::optional<std::string_view> key;  // if it names one
  std::uint32_t count = 1;
};

inline bool gives(const IdStyle& style, Call::Kind kind) {
  if (kind == Call::Kind::text) return style.text != IdStyle::Text::unknown;
  return (style.form == Form::integer) == (kind == Call::Kind::integers) &&
         style.text != IdStyle::Text::serial;
}

// From 1 to a call's count of numbers, or none, with the style that makes them IDs. Any @field is filled in.
struct Taken {
  Run run;
  const IdStyle* style = nullptr;

  explicit operator bool() const { return run.count > 0; }
};

// The IDs that a handle can give without the daemon: one loan, and its buffers. A Fetch refills it. Neither
// touches a socket or waits, so the Python client uses both with sockets of its own.
//
// Every kind of ID starts as a number, which comes in one of two ways. A counter key that is named in the
// call, and a serial, are *keyed*: each has its place in the loan, or else a buffer of its own. All other
// numbers are the handle's *own*, and come from the loan's own word or from one buffer.
//
// Each word and buffer notes the style that its numbers came with, and serves only a call that has that style
// in hand. So no number is ever written with another period's date, or another config's format.
//
// Any thread may call take_at_once() at any time. The calls that change a supply need one caller at a time.
class Supply {
 public:
  // The supply's owner keeps this in ForkWiped memory, so a child of fork has no IDs and no loan.
  struct Stock {
    // The shortest way, for the commonest calls: one integer or UUIDv7, with no key.
    Run take_plain(Form form) {
      const IdStyle* plain = plain_styles[static_cast<std::size_t>(form)].load(std::memory_order_acquire);
      if (plain == nullptr) return {};
      return take_own(plain, 1);
    }

    Run take_own(const IdStyle* own_style, std::uint32_t wanted) {
      if (loan.is_open()) return loan.take_directly(own_style, wanted);
      return buffer.take(own_style, wanted, coarse_now());
    }

    RunBuffer buffer;
    std::atomic<const IdStyle*> style;  // the latest
    // The same by its form, unless it has an @field or is a serial's.
    std::array<std::atomic<const IdStyle*>, 2> plain_styles;
    BorrowedLoan loan;
    LastBatch last_batch;
    std::uint64_t turn = 0;         // see next_turn()
    bool awaits_own_batch = false;  // from the daemon, which could be below what the loan would give now
    bool has_asked = false;
  };

  Supply(std::string name, Stock& stock)
      : stock_(stock), name_(std::move(name)), own_key_(split_name(name_).key) {}
  Supply(Supply&&) = delete;
  ~Supply() { stock_.loan.unmap(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string_view key_of(const Call& call) const { return call.key.value_or(own_key_); }
  [[nodiscard]] const IdStyle* latest_style() const { return stock_.style; }

  Taken take_at_once(const Call& call) {
    const std::optional<Way> way = way_of(call);
    if (!way) return {};
    if (way->is_keyed) return {take_keyed(PackedKey{key_of(call)}, way->style, call.count), way->style};
    return way->finish(stock_.take_own(way->style, call.count));
  }

  // This also refills from the loan.
  Taken take_at_hand(const Call& call);

  // Makes it the latest.
  const IdStyle* adopt(IdStyle&& told);

 private:
  friend class Fetch;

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
  struct Batch {
    Run run;
    const IdStyle* style;
    Millis window;
    Instant asked_at;  // by the coarse clock

    // Gives the caller its share, and leaves the rest in a closed buffer.
    Run share_out(std::uint32_t wanted, RunBuffer& buffer) const;
  };

  static bool is_keyed(const Call& call, const IdStyle* style) {
    return style == nullptr ? call.key.has_value()
                            : style->text == IdStyle::Text::serial || (call.key && style->field_mask == 0);
  }

  // Nothing if only the daemon can serve the call, or say why not.
  [[nodiscard]] std::optional<Way> way_of(const Call& call) const {
    const IdStyle* style = stock_.style.load(std::memory_order_acquire);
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
      return found->style() == style ? stock_.loan.take_placed(*found, wanted) : Run{};
    KeyBuffers* buffers = key_buffers_.if_made();
    return buffers != nullptr ? buffers->slot_for(key).take(key, style, wanted, coarse_now()) : Run{};
  }

  // A Fetch takes a turn as it begins and as it ends, and so tells whether another came in between. The count
  // is not wiped by a fork, so a child never has a turn that its parent had.
  std::uint64_t next_turn() { return stock_.turn = ++turns_; }

  void leave_development();

  // Gives the size of the next batch.
  std::uint32_t empty_own_buffer(Instant now);
  Run keep_own(const Batch& batch, std::uint32_t wanted, Instant now);

  Stock& stock_;
  LazyForkWiped<KeyPlaces> key_places_;
  LazyForkWiped<KeyBuffers> key_buffers_;
  const std::string name_;
  const std::string_view own_key_;  // in `name_`
  KnownStyles styles_;
  std::uint64_t turns_ = 0;
  bool has_had_real_ids_ = false;
};

}  // namespace idmint::client
