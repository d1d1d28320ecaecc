#include "daemon/disk/state_copies.hpp"

#include <system_error>
#include <utility>

#include "protocol/base/assert.hpp"
#include "protocol/base/text.hpp"

namespace idmint::disk {
namespace {

constexpr std::size_t block_bytes = 4096;

std::variant<StateCopy, Damaged, TooNew> read_copy(Disk& disk, std::size_t copy) {
  try {
    const std::optional<std::string> bytes = disk.read(copy);
    return bytes ? decode_state(*bytes) : Damaged{"missing"};
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::io_error) throw;
    return Damaged{"unreadable"};
  }
}

}  // namespace

StateCopies::StateCopies(Disk& disk) : disk_(disk) {
  for (std::size_t copy = 0; copy < 2; ++copy) {
    auto found = read_copy(disk, copy);
    if (const auto* too_new = std::get_if<TooNew>(&found)) {
      throw BadInput(
          "{} has format version {}, and this idmintd reads up to {}; install the later release "
          "that wrote it",
          copy_names.at(copy), too_new->version, state_version);
    }
    if (const auto* damaged = std::get_if<Damaged>(&found)) {
      faults_.at(copy) = damaged->how;
    } else if (!state_ || std::get<StateCopy>(found).generation >= state_->generation) {
      state_ = std::get<StateCopy>(std::move(found));
      valid_ = copy;
    }
  }
}

void StateCopies::save(const core::Snapshot& changes) {
  IDMINT_ASSERT(state_.has_value());
  StateCopy& state = *state_;
  state.snapshot.merge(changes);
  ++state.generation;
  const std::string bytes = encode_state(state);

  forget_if_changed(0);
  forget_if_changed(1);
  if (synced_.at(valid_).empty() && !std::holds_alternative<StateCopy>(read_copy(disk_, valid_)))
    valid_ = 1 - valid_;
  for (int pass = 0; pass < 2; ++pass) {
    overwrite(1 - valid_, bytes);
    valid_ = 1 - valid_;
  }
}

// A copy that was deleted or damaged since the last save is written first, and in full.
void StateCopies::forget_if_changed(std::size_t copy) {
  std::string& synced = synced_.at(copy);
  try {
    if (!synced.empty() && disk_.read(copy) != synced) synced.clear();
  } catch (const std::system_error&) {
    synced.clear();
  }
}

// Only blocks that differ are written, since a state with many keys is large and changes little.
// After a failed sync the kernel may have dropped any of them, so nothing is assumed until one succeeds.
void StateCopies::overwrite(std::size_t copy, const std::string& bytes) {
  const std::string known = std::exchange(synced_.at(copy), {});
  for (std::size_t offset = 0; offset < bytes.size(); offset += block_bytes) {
    const std::string_view block = std::string_view{bytes}.substr(offset, block_bytes);
    if (offset >= known.size() || known.compare(offset, block.size(), block) != 0)
      disk_.write(copy, offset, block);
  }
  disk_.sync(copy, bytes.size());
  synced_.at(copy) = bytes;
}

}  // namespace idmint::disk
