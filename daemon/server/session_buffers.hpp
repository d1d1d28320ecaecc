#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "daemon/server/buffer_budget.hpp"

namespace idmint::server {

// One connection's unparsed input and unsent output, and its share of the BufferBudget, which it gives back
// when it is destroyed.
class SessionBuffers {
 public:
  SessionBuffers(core::Ticket ticket, BufferBudget& budget) : ticket_(ticket), budget_(budget) {}
  SessionBuffers(SessionBuffers&&) = delete;
  ~SessionBuffers() { budget_.update(ticket_, counted_, {}, false); }

  [[nodiscard]] std::string_view input() const { return input_; }
  void drop_input(std::size_t bytes) { drop_front(input_, bytes); }
  void add_input(std::string_view bytes) {
    // Left to itself, the string would double, and an ordinary pipeline would outgrow the allowance.
    if (input_.size() + bytes.size() > input_.capacity()) input_.shrink_to_fit();
    input_ += bytes;
    made_progress_ = true;
  }

  // Replies are appended to this, whose start may have been sent already.
  std::string& output() { return output_; }
  [[nodiscard]] std::string_view unsent() const { return std::string_view{output_}.substr(sent_); }
  [[nodiscard]] bool has_room_for_reply() const { return budget_.may_buffer(unsent().size()); }
  void on_sent(std::size_t bytes) {
    sent_ += bytes;
    made_progress_ = made_progress_ || bytes > 0;
    // Moving the rest forward only when it is the smaller part keeps the copying linear.
    if (sent_ >= unsent().size()) drop_front(output_, std::exchange(sent_, 0));
  }

  // Tells the budget what the connection holds: these buffers, and what its front end has.
  void account(BufferBudget::Use of_front_end) {
    of_front_end.stalled += input_.capacity() + output_.capacity();
    budget_.update(ticket_, counted_, of_front_end, std::exchange(made_progress_, false));
  }

 private:
  static void drop_front(std::string& buffer, std::size_t bytes) {
    constexpr std::size_t kept_capacity = 1024;  // all that an idle connection keeps after a burst
    buffer.erase(0, bytes);
    if (buffer.capacity() > std::max(kept_capacity, 4 * buffer.size())) buffer.shrink_to_fit();
  }

  core::Ticket ticket_;
  BufferBudget& budget_;
  std::string input_;
  std::string output_;
  std::size_t sent_ = 0;
  BufferBudget::Use counted_;
  bool made_progress_ = false;  // whether bytes came or went since account()
};

}  // namespace idmint::server
