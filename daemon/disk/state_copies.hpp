#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/disk/state_format.hpp"

namespace idmint::disk {

inline constexpr std::array<const char*, 2> copy_names{"state.a", "state.b"};

// Two files, 0 and 1. Every call may block, and throws std::system_error when it fails.
class Disk {
 public:
  virtual ~Disk() = default;

  // Gives nothing for a missing file.
  virtual std::optional<std::string> read(std::size_t copy) = 0;
  virtual void write(std::size_t copy, std::size_t offset, std::string_view bytes) = 0;

  // Cuts the file to `length`, and makes it durable.
  virtual void sync(std::size_t copy, std::size_t length) = 0;
};

// Keeps the state in two copies, either of which is enough alone: a save is complete only when both are
// synced, and one is overwritten only while the other is known to be valid.
class StateCopies {
 public:
  // Reads both copies. Throws BadInput if one is from a later release.
  explicit StateCopies(Disk& disk);

  // The newest valid copy, with all that was saved since. Null if there is none.
  [[nodiscard]] const core::Snapshot* state() const { return state_ ? &state_->snapshot : nullptr; }

  // What was wrong with each copy when it was read; empty if nothing.
  [[nodiscard]] const std::array<std::string, 2>& faults() const { return faults_; }

  // Needs a state. After a failure the changes are kept, and the next save writes them too.
  void save(const core::Snapshot& changes);

 private:
  void forget_if_changed(std::size_t copy);
  void overwrite(std::size_t copy, const std::string& bytes);

  Disk& disk_;
  std::optional<StateCopy> state_;
  std::array<std::string, 2> faults_;
  std::size_t valid_ = 0;              // the copy that must be overwritten last
  std::array<std::string, 2> synced_;  // what each copy holds for sure; empty if that is unknown
};

}  // namespace idmint::disk
