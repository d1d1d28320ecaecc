#include "daemon/core/wait_queues.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/base/text.hpp"

namespace idmint::core {

void WaitingRoom::enter(const std::string& line, Waiter waiter, std::vector<Answer>& answers) {
  if (!lines_.contains(line)) {
    auto result = attempt_(waiter, 1);
    if (auto* reply = std::get_if<Reply>(&result)) {
      answers.push_back({waiter.ticket, std::move(*reply)});
      return;
    }
    wake_ = std::min(wake_, std::get<Wait>(result).until);
  }
  wake_ = std::min(wake_, waiter.deadline);
  lines_[line].push_back(std::move(waiter));
}

void WaitingRoom::serve(BootMs now, std::vector<Answer>& answers) {
  wake_ = never;
  for (auto& [name, line] : lines_) serve_line(line, now, answers);
  std::erase_if(lines_, [](const auto& entry) { return entry.second.empty(); });
}

void WaitingRoom::serve_line(std::deque<Waiter>& line, BootMs now, std::vector<Answer>& answers) {
  Wait wait;
  for (; !line.empty(); line.pop_front()) {
    auto result = attempt_(line.front(), line.size());
    auto* reply = std::get_if<Reply>(&result);
    if (reply == nullptr) {
      wait = std::get<Wait>(result);
      break;
    }
    answers.push_back({line.front().ticket, std::move(*reply)});
  }

  for (const Waiter& waiter : line) {
    if (waiter.deadline > now) {
      wake_ = std::min({wake_, waiter.deadline, wait.until});
      continue;
    }
    const std::string waited = format_roughly(now - waiter.asked_at);
    answers.push_back({waiter.ticket, Refusal{wait.on_timeout, fmt::format("after {}, still waiting for {}",
                                                                           waited, wait.reason)}});
  }
  std::erase_if(line, [now](const Waiter& waiter) { return waiter.deadline <= now; });
}

void WaitingRoom::clear() {
  lines_.clear();
  wake_ = never;
}

}  // namespace idmint::core
