#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "protocol/base/time.hpp"

namespace idmint::sim {

// Random choices that a seed replays exactly. It avoids the standard distributions, which differ between
// libraries.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::uint64_t any() { return random_(); }
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  Millis between(Millis low, Millis high) {
    return low + Millis{below(static_cast<std::size_t>((high - low).count()) + 1)};
  }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return *(choices.begin() + below(choices.size()));
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace idmint::sim
