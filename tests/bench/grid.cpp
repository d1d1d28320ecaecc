// One cell of the grid, through libidmint's C functions. grid.py says what the arguments mean.
#include <array>
#include <cstring>
#include <memory>

#include <idmint/idmint.h>

#include "tests/bench/measure.hpp"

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

// NAME integer|uuid|text KEYS PACE_MS COUNT
Figures cell(const Arguments& arguments) {
  idmint_generator* handle = nullptr;
  check_call(idmint_open(arguments.at(0).c_str(), nullptr, &handle));
  const std::unique_ptr<idmint_generator, decltype(&idmint_close)> closer{handle, idmint_close};
  const std::size_t key_count = std::stoul(arguments.at(2));
  KeysInTurn keys{key_count};

  const auto time = [&](auto take) {
    // The handle connects, borrows, and learns each key's place.
    for (std::size_t call = 0; call < 2 * key_count + 3; ++call) take();
    return time_cell(std::stol(arguments.at(3)), std::stoul(arguments.at(4)), take);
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
