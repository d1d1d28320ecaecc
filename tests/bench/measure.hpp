#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <latch>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace idmint::bench {

using Clock = std::chrono::steady_clock;
using Arguments = std::vector<std::string>;
using Figures = std::map<std::string, double>;
using Cases = std::map<std::string, std::function<Figures(const Arguments&)>>;

Cases grid_cases();
Cases library_cases();
Cases peer_cases();
Cases socket_cases();

inline void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

inline double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>{Clock::now() - start}.count();
}

template <typename Id>
void require_distinct(std::vector<Id> ids) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  require(!ids.empty() && std::ranges::adjacent_find(ids) == ids.end(), "the IDs are not distinct");
}

inline Figures percentiles(std::vector<double> nanoseconds) {
  std::ranges::sort(nanoseconds);
  const auto at = [&](double share) {
    return nanoseconds.at(static_cast<std::size_t>(share * static_cast<double>(nanoseconds.size())));
  };
  return {{"p50", at(0.5)}, {"p99", at(0.99)}, {"p999", at(0.999)}};
}

// Wall time for each ID, when `threads` threads share out `count` calls of take(thread), after a warm-up.
template <typename Take>
Figures time_each(std::size_t count, std::size_t threads, Take take) {
  const std::size_t each = count / threads;
  std::vector<decltype(take(0))> ids(each * threads);
  std::latch warm{static_cast<std::ptrdiff_t>(threads + 1)};
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  std::vector<Clock::time_point> starts(threads);
  std::vector<Clock::time_point> ends(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    workers.emplace_back([&, thread] {
      for (std::size_t i = 0; i < each / 10; ++i) static_cast<void>(take(thread));
      warm.arrive_and_wait();
      starts[thread] = Clock::now();
      for (auto *id = &ids[thread * each], *end = id + each; id != end; ++id) *id = take(thread);
      ends[thread] = Clock::now();
    });
  }
  warm.count_down();
  workers.clear();
  const std::chrono::duration<double, std::nano> took = std::ranges::max(ends) - std::ranges::min(starts);
  require_distinct(std::move(ids));
  return {{"ns", took.count() / static_cast<double>(each * threads)}};
}

// The times of one caller's calls at a steady pace, after two that connect and borrow. It sleeps between
// calls unless they are too close.
template <typename Take>
Figures time_paced(std::size_t count, std::int64_t per_second, Take take) {
  const auto pace = std::chrono::nanoseconds{std::chrono::seconds{1}} / per_second;
  std::vector<decltype(take())> ids{take(), take()};
  ids.resize(count);
  std::vector<double> waits(count);
  auto due = Clock::now();
  for (std::size_t i = 0; i < count; ++i) {
    due += pace;
    if (pace >= std::chrono::milliseconds{1}) std::this_thread::sleep_until(due);
    auto asked = Clock::now();
    while (asked < due) asked = Clock::now();
    const auto id = take();
    const double took = nanoseconds_since(asked);
    ids[i] = id;
    waits[i] = took;
  }
  require_distinct(std::move(ids));
  return percentiles(std::move(waits));
}

}  // namespace idmint::bench
