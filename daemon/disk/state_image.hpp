#pragma once

#include <set>

#include "daemon/core/state/name_index.hpp"
#include "daemon/disk/state_format.hpp"

namespace idmint::disk {

inline constexpr std::size_t block_bytes = 4096;

// A copy's bytes, in which single records can be replaced. The work of a change, the checksum's included,
// follows its own size and not that of the state. Only dropping past days' keys goes through all of it.
class StateImage {
 public:
  explicit StateImage(const StateCopy& copy);

  void update(std::uint64_t generation, const core::Snapshot& changes);
  void update(const Binding& place);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  // The numbers of the blocks that have changed since the last call.
  std::set<std::size_t> take_changed_blocks();

 private:
  void put_record(std::string_view record);
  void append(std::string_view record);
  void remove(std::uint32_t offset);
  void replace(std::size_t offset, std::string_view bytes);
  void drop_keys(const core::Snapshot::ByGenerator<core::Day>& before);
  void index_all(std::size_t records);
  void set_checksum(std::uint32_t checksum);
  void note_change(std::size_t offset, std::size_t length);
  [[nodiscard]] std::string_view record_at(std::size_t offset) const;

  std::string bytes_;
  std::uint32_t checksum_ = 0;
  core::NameIndex offsets_;  // by a record's first bytes, which are its tag and name
  std::set<std::size_t> changed_blocks_;
};

}  // namespace idmint::disk
