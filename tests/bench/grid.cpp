// One cell of the grid, through libidmint's C functions. grid.py says what the arguments mean.
#include <array>
#include <cstring>
#include <memory>

#include <idmint/idmint.h>

#include "tests/bench/measure.hpp"
#include "tests/bench/mutex_snowflake.hpp"

namespace idmint::bench {
namespace {

void check_call(int error) {
  if (error != IDMINT_OK) throw std::runtime_error(idmint_last_error());
}

// The keys, in turn. They are numbers, so that they suit an @field too.
class KeysInTurn {
 public:
  explicit KeysInTurn(std::size_t count) {
    for (std::size_t key = 0; key < count; ++key) keys_.push_back(std::to_string(100'000 + key * 37));
  }

  const char* next() {
    index_ = index_ + 1 < keys_.size() ? index_ + 1 : 0;
    return keys_[index_].c_str();
  }

  [[nodiscard]] std::size_t index() const { return index_; }

 private:
  std::vector<std::string> keys_;
  std::size_t index_ = 0;
};

// The median call of a caller that sleeps before each, and of the peer, which takes turns with it call by
// call. How cold the caches get changes from second to second, so `cost` is the median of the pairs' ratios.
template <typename Take>
Figures time_slow(std::chrono::milliseconds pace, std::size_t count, Take take) {
  MutexSnowflake peer;
  std::vector<decltype(take())> ids(count);
  std::vector<std::uint64_t> peers_ids(count);
  // The first of two calls is only there so that the second comes one sleep after the last, and not two.
  const auto time_one = [pace](auto call, auto& kept) {
    double took = 0;
#pragma GCC unroll 1
    for (const auto pause : {std::chrono::milliseconds{0}, pace}) {
      std::this_thread::sleep_for(pause);
      const auto asked = Clock::now();
      const auto id = call();
      took = nanoseconds_since(asked);
      kept = id;
    }
    return took;
  };
  std::vector<double> ours;
  std::vector<double> theirs;
  std::vector<double> ratios;
  for (std::size_t index = 0; index < count; ++index) {
    ours.push_back(time_one(take, ids[index]));
    theirs.push_back(time_one([&peer] { return peer.next(); }, peers_ids[index]));
    ratios.push_back(ours.back() / theirs.back());
  }
  require_distinct(std::move(ids));
  require_distinct(std::move(peers_ids));
  return {{"ns", percentiles(ours).at("p50")},
          {"peer_ns", percentiles(theirs).at("p50")},
          {"cost", percentiles(ratios).at("p50")}};
}

// NAME integer|uuid|text KEYS PACE_MS COUNT
Figures cell(const Arguments& arguments) {
  idmint_generator* handle = nullptr;
  check_call(idmint_open(arguments.at(0).c_str(), nullptr, &handle));
  const std::unique_ptr<idmint_generator, decltype(&idmint_close)> closer{handle, idmint_close};
  const std::size_t key_count = std::stoul(arguments.at(2));
  const std::int64_t pace_ms = std::stol(arguments.at(3));
  KeysInTurn keys{key_count};

  const auto time = [&](auto take) {
    // The handle connects, borrows, and learns each key's place. Flat out, the keys' segments grow to fit
    // too.
    for (std::size_t call = 0; call < (pace_ms > 0 ? 2 : 1000) * key_count + 3; ++call) take();
    const std::size_t count = std::stoul(arguments.at(4));
    if (pace_ms > 0) return time_slow(std::chrono::milliseconds{pace_ms}, count, take);
    return time_each(count, 1, [&](std::size_t) { return take(); });
  };
  if (arguments.at(1) == "uuid") {
    return time([handle] {
      std::array<std::uint8_t, 16> uuid{};
      check_call(idmint_next_uuid(handle, uuid.data()));
      return uuid;
    });
  }
  if (arguments.at(1) == "text") {
    std::array<char, IDMINT_TEXT_MAX> text{};
    return time([&] {
      check_call(key_count > 0 ? idmint_next_text_for(handle, keys.next(), text.data(), text.size())
                               : idmint_next_text(handle, text.data(), text.size()));
      std::array<char, 32> kept{};
      std::memcpy(kept.data(), text.data(), kept.size());
      return kept;
    });
  }
  if (key_count > 0) {
    return time([&] {
      std::uint64_t id = 0;
      check_call(idmint_next_for(handle, keys.next(), &id));
      return std::pair{id, keys.index()};
    });
  }
  return time([handle] {
    std::uint64_t id = 0;
    check_call(idmint_next(handle, &id));
    return id;
  });
}

}  // namespace

Cases grid_cases() { return {{"cell", cell}}; }

}  // namespace idmint::bench
