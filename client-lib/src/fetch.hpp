#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "client-lib/src/supply.hpp"
#include "protocol/base/passing.hpp"

namespace idmint::client {

// One call's exchange with the daemon, when its Supply has nothing: it writes the requests, and puts what the
// replies bring in the supply. The caller does the sending and waiting, and deals with refusals. It may drop
// a fetch at any point.
//
// The constructor and take_reply() change the supply. Other fetches may come between the two, as from a
// Python signal handler. Nobody then knows which of them has the lower IDs, so this one drops what is
// buffered, and keeps nothing either.
class Fetch {
 public:
  // The daemon's IDs are still below some that the supply took from a loan. Send the next request.
  struct AskAgain {};
  struct BadReply {};

  // What is Taken has the generator's style, and no numbers unless that gives() the call's kind. The text is
  // from a daemon that tells no style.
  using Outcome = std::variant<Taken, std::string, AskAgain, BadReply>;

  // The call's key must make a valid name with the supply's.
  Fetch(Supply& supply, const Call& call, bool can_borrow);
  Fetch(Fetch&&) = delete;

  [[nodiscard]] const Call& call() const { return call_; }

  // Whether the reply to the next request may come with pages.
  [[nodiscard]] bool borrows() const { return borrows_ && to_skip_ == 0; }

  // `left` is how long the daemon may take over it.
  void write_request(std::string& out, Millis left);

  // `is_real` is false for a development daemon's reply.
  Outcome take_reply(std::string_view body, const PassedPair& pages, bool is_real);

 private:
  using Batch = Supply::Batch;

  [[nodiscard]] Op op() const { return call_.kind == Call::Kind::text ? Op::next_text : Op::next; }
  [[nodiscard]] std::uint32_t count_to_ask() const { return to_skip_ > 0 ? to_skip_ : count_; }
  [[nodiscard]] std::uint32_t most_to_fetch() const;
  bool end_turn();
  std::uint32_t empty_buffer(bool is_keyed);
  KeyBuffers::Slot& slot();
  bool is_repeat(const Batch& batch, bool is_keyed);
  void skip(const Run& dropped);
  Run keep_keyed(const Batch& batch, PlaceNote place, std::uint32_t wanted);

  Supply& supply_;
  const std::string name_;  // with the call's key
  const Call call_;         // Its key is in `name_`.
  const PackedKey key_;
  const bool borrows_;
  const bool began_keyed_;
  const std::uint64_t turn_;
  const Instant began_at_ = precise_now();
  Instant asked_at_{};  // by the coarse clock
  std::uint32_t count_;
  std::uint32_t to_skip_ = 0;  // how many IDs the next request is to drop

  // The highest number that the supply had taken from a loan beforehand, and for a key, with which style.
  std::uint64_t highest_ = 0;
  const IdStyle* style_of_highest_ = nullptr;

  KeyBuffers::Slot unshared_{};  // It asks for no more than the caller wants, so nothing is left in it.
};

}  // namespace idmint::client
