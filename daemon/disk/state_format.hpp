#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "daemon/core/state/snapshot.hpp"
#include "daemon/disk/binding.hpp"

// The bytes of one copy of the state. docs/state.md describes them.
namespace idmint::disk {

inline constexpr std::uint32_t state_version = 2;
inline constexpr std::size_t block_bytes = 4096;

struct StateCopy {
  std::uint64_t generation = 0;
  core::Snapshot snapshot;
  Binding binding;  // all unknown until the first start

  // Records of a later release that this one may ignore, by tag and name. They are kept for that release.
  std::map<std::pair<std::uint8_t, std::string>, std::string> unknown;
};

struct Damaged {
  std::string how;
};

// Valid, but written by a later release.
struct TooNew {
  std::string how;
};

// A copy's bytes, in which single records can be replaced. The work of a change, the checksum's included,
// follows its own size and not that of the state.
class StateImage {
 public:
  explicit StateImage(const StateCopy& copy);

  // These replace or add records, and never drop one.
  void update(std::uint64_t generation, const core::Snapshot& changes);
  void update(const Binding& place);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  // The numbers of the blocks that have changed since the last call.
  std::set<std::size_t> take_changed_blocks();

 private:
  void put_record(std::uint8_t tag, std::string_view name, std::string_view body);
  void replace(std::size_t offset, std::string_view bytes);
  void set_checksum(std::uint32_t checksum);
  void note_change(std::size_t offset, std::size_t length);

  struct Place {
    std::size_t offset = 0;
    std::size_t length = 0;
  };

  std::string bytes_;
  std::uint32_t checksum_ = 0;
  std::unordered_map<std::string, Place> records_;  // by tag and name
  std::set<std::size_t> changed_blocks_;
};

inline std::string encode_state(const StateCopy& copy) { return StateImage{copy}.bytes(); }

// Reads every format up to state_version.
std::variant<StateCopy, Damaged, TooNew> decode_state(std::string_view bytes);

// Reads what follows the header in format 1, and gives it the present meaning. Throws BadInput.
StateCopy read_format_1(std::string_view body);

}  // namespace idmint::disk
