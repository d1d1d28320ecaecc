#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "daemon/core/base/outcome.hpp"
#include "daemon/core/events.hpp"

namespace idmint::core {

struct Waiter {
  Ticket ticket = 0;
  Request request;
  BootMs asked_at;
  BootMs deadline;
};

// Requests that can't be answered yet. Those that need the same thing stand in one line and are served in
// order, so a client that was just served goes to the back, and one line never holds up another.
class WaitingRoom {
 public:
  // Tries a request. `sharers` is the length of its line.
  using Attempt = std::function<std::variant<Reply, Wait>(const Waiter&, std::size_t sharers)>;

  explicit WaitingRoom(Attempt attempt) : attempt_(std::move(attempt)) {}

  // Answers at once if nobody is ahead and nothing is in the way.
  void enter(const std::string& line, Waiter waiter, std::vector<Answer>& answers);

  // Moves every line as far as it goes, and turns away those whose time is up.
  void serve(BootMs now, std::vector<Answer>& answers);

  void clear();
  [[nodiscard]] BootMs wake() const { return wake_; }

 private:
  void serve_line(std::deque<Waiter>& line, BootMs now, std::vector<Answer>& answers);

  Attempt attempt_;
  std::map<std::string, std::deque<Waiter>> lines_;
  BootMs wake_ = never;
};

}  // namespace idmint::core
