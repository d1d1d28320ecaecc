#include "daemon/core/wait_queues.hpp"

#include <algorithm>

#include "protocol/base/text.hpp"

namespace idmint::core {

std::optional<Wait> WaitQueues::try_answer(Waiter& waiter, std::size_t queue_length,
                                           std::vector<Answer>& answers) {
  waiter.queue_length = queue_length;
  Outcome<Reply> reply = attempt_(waiter);
  if (!reply && std::holds_alternative<Wait>(reply.blocked())) return std::get<Wait>(reply.blocked());
  answers.push_back({waiter.ticket, reply ? std::move(*reply) : std::get<Refusal>(reply.blocked())});
  return std::nullopt;
}

void WaitQueues::enter(const std::string& queue, Waiter&& waiter, std::vector<Answer>& answers) {
  if (!queues_.contains(queue)) {
    const std::optional<Wait> wait = try_answer(waiter, 1, answers);
    if (!wait) return;
    wake_ = std::min(wake_, wait->until);
  }
  wake_ = std::min(wake_, waiter.deadline);
  queues_[queue].push_back(std::move(waiter));
}

void WaitQueues::serve(BootMs now, std::vector<Answer>& answers) {
  wake_ = never;
  for (auto& [name, queue] : queues_) serve_queue(queue, now, answers);
  std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
}

void WaitQueues::serve_queue(std::deque<Waiter>& queue, BootMs now, std::vector<Answer>& answers) {
  std::optional<Wait> wait;
  while (!queue.empty() && !(wait = try_answer(queue.front(), queue.size(), answers))) queue.pop_front();

  for (const Waiter& waiter : queue) {
    if (waiter.deadline > now) {
      wake_ = std::min({wake_, waiter.deadline, wait->until});
      continue;
    }
    const std::string waited = format_roughly(now - waiter.asked_at);
    answers.push_back({waiter.ticket, Refusal{wait->on_timeout, fmt::format("after {}, still waiting for {}",
                                                                            waited, wait->reason)}});
  }
  std::erase_if(queue, [now](const Waiter& waiter) { return waiter.deadline <= now; });
}

}  // namespace idmint::core
