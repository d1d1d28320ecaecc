#pragma once

#include <cstdint>
#include <utility>

#include <boost/unordered/unordered_flat_map.hpp>

#include "protocol/ids/layout.hpp"

namespace idmint::cli {

// Hands out each pair of a tick and a sequence number once, in whatever order ticks are asked for. Its memory
// grows with the number of ticks in use.
class TickSlots {
 public:
  struct Slot {
    Tick tick = 0;
    std::uint64_t sequence = 0;
  };

  explicit TickSlots(std::uint64_t last_sequence) : last_sequence_(last_sequence) {}

  // The next slot of the first tick that has one, from `wanted` on. `wanted` is not negative.
  Slot take(Tick wanted) {
    Tick tick = wanted;
    std::int64_t* use = &uses_[tick];
    while (*use < 0) use = &uses_[tick = -*use];

    const auto sequence = static_cast<std::uint64_t>(*use);
    *use = sequence == last_sequence_ ? -(tick + 1) : *use + 1;

    // A bulk insert gives millions of rows one time, so later ones must not walk over all the full ticks.
    for (Tick full = wanted; full != tick;) full = -std::exchange(uses_[full], -tick);
    return {tick, sequence};
  }

 private:
  std::uint64_t last_sequence_;

  // How many slots of a tick are taken. For one that is full, the negative of a later tick to try.
  boost::unordered_flat_map<Tick, std::int64_t> uses_;
};

}  // namespace idmint::cli
