#include "daemon/disk/state_copies.hpp"

#include <system_error>
#include <utility>

#include "protocol/base/assert.hpp"
#include "protocol/base/text.hpp"

namespace idmint::disk {
namespace {

// A copy's bytes, or why there are none.
using Bytes = std::variant<std::string, Damaged>;

Bytes read_bytes(Disk& disk, std::size_t copy) {
  try {
    std::optional<std::string> bytes = disk.read_all(copy);
    return bytes ? Bytes{*std::move(bytes)} : Damaged{"missing"};
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::io_error) throw;
    return Damaged{"unreadable"};
  }
}

std::variant<StateCopy, Damaged, TooNew> decode(const Bytes& bytes) {
  if (const auto* damaged = std::get_if<Damaged>(&bytes)) return *damaged;
  return decode_state(std::get<std::string>(bytes));
}

// Whether the copy is valid. It builds no second state, which would double the daemon's memory.
bool is_valid(Disk& disk, std::size_t copy) {
  const Bytes bytes = read_bytes(disk, copy);
  return std::holds_alternative<std::string>(bytes) && has_right_checksum(std::get<std::string>(bytes));
}

}  // namespace

StateCopies::StateCopies(Disk& disk) : disk_(disk) {
  // These are read first, since a daemon that is running may save meanwhile.
  const std::vector<Stamp> stamps = disk.stamps();
  std::array<std::optional<std::uint64_t>, 2> generations;
  std::array<Bytes, 2> bytes{read_bytes(disk, 0), read_bytes(disk, 1)};
  // Nearly always the two are equal, and a large state takes a while to decode.
  const bool are_equal = bytes[0] == bytes[1];
  if (are_equal) bytes[1] = Damaged{};
  for (std::size_t copy = 0; copy < (are_equal ? 1 : 2); ++copy) {
    auto found = decode(std::exchange(bytes.at(copy), Damaged{}));
    if (const auto* too_new = std::get_if<TooNew>(&found))
      throw BadInput("{} {}; install the later release that wrote it", copy_names.at(copy), too_new->how);
    if (const auto* damaged = std::get_if<Damaged>(&found)) {
      faults_.at(copy) = damaged->how;
    } else if (generations.at(copy) = std::get<StateCopy>(found).generation;
               generations.at(copy) >= generation_) {
      loaded_ = std::get<StateCopy>(std::move(found));
      generation_ = loaded_->generation;
      valid_ = copy;
    }
  }
  if (are_equal) {
    faults_[1] = faults_[0];
    generations[1] = generations[0];
    valid_ = 1;
  }
  if (!loaded_) return;
  machine_ = loaded_->binding.machine;

  // The flag is saved together with the new binding, so no crash can keep the one and lose the other.
  std::string reason = copied_because(loaded_->binding, disk.binding(),
                                      {generations[0] == generation_, generations[1] == generation_});
  if (reason.empty()) reason = copied_because(stamps, generation_);
  if (reason.empty()) return;
  core::HostRecord& host = loaded_->snapshot.host;
  host.copied = std::move(reason);
  host.forget_instance();  // The original may have given its claim back since.
}

void StateCopies::save(const core::Snapshot& changes) {
  IDMINT_ASSERT(loaded_ || image_);
  // After a failed sync the kernel may have dropped any block, so a copy counts as synced again only when
  // this save has got through it.
  std::array<bool, 2> was_synced = std::exchange(synced_, {});
  for (std::size_t copy = 0; copy < 2; ++copy)
    was_synced.at(copy) = was_synced.at(copy) && looks_intact(copy);
  if (!was_synced.at(valid_) && !is_valid(disk_, valid_)) valid_ = 1 - valid_;

  ++generation_;
  if (image_) {
    image_->update(generation_, changes);
  } else {
    image_.emplace(StateCopy{generation_, changes, loaded_->binding, loaded_->unknown});
    unknown_ = std::move(loaded_->unknown);
    loaded_.reset();
  }
  bind();

  if (image_->bytes().size() > max_state_bytes)
    throw std::system_error{std::make_error_code(std::errc::file_too_large),
                            "the state would pass 1 GiB, so lower max_keys and restart"};
  const std::set<std::size_t> changed_blocks = image_->take_changed_blocks();
  for (int pass = 0; pass < 2; ++pass) {
    overwrite(1 - valid_, !was_synced.at(1 - valid_), changed_blocks);
    valid_ = 1 - valid_;
  }
  disk_.stamp(generation_);
}

core::Snapshot StateCopies::current() const {
  return std::get<StateCopy>(decode_state(image_.value().bytes())).snapshot;
}

// The save puts the binding back before it writes anything.
void StateCopies::replace(const core::Snapshot& whole) {
  image_.emplace(StateCopy{generation_, whole, {}, unknown_});
  synced_ = {};
  save({.host = whole.host, .drop_keys_before = whole.drop_keys_before});
}

// A copy that was deleted or damaged since the last save is written first, and in full. To read all of it
// each time would make a save cost as much as the state is large. So this reads the first block, the end, and
// one other block in turn.
bool StateCopies::looks_intact(std::size_t copy) try {
  const std::string& bytes = image_->bytes();
  const std::size_t in_turn = generation_ % ((bytes.size() - 1) / block_bytes + 1) * block_bytes;
  return std::ranges::all_of(
      std::array<std::size_t, 3>{0, in_turn, bytes.size() - 1}, [&](std::size_t offset) {
        return disk_.read(copy, offset, block_bytes) == std::string_view{bytes}.substr(offset, block_bytes);
      });
} catch (const std::system_error&) {
  return false;
}

// A lost copy's file is made first, so that what is written into it names that very file. What is unknown of
// the machine in this run is kept from the last.
void StateCopies::bind() {
  disk_.make_file(0);
  disk_.make_file(1);
  Binding binding = disk_.binding();
  if (!binding.machine.system.empty())
    machine_ = {binding.machine.system, machine_.system == binding.machine.system ? machine_.hardware : ""};
  if (!binding.machine.hardware.empty()) machine_.hardware = binding.machine.hardware;
  binding.machine = machine_;
  image_->update(binding);
}

void StateCopies::overwrite(std::size_t copy, bool whole, const std::set<std::size_t>& changed_blocks) {
  const std::string_view bytes = image_->bytes();
  if (whole) {
    disk_.write(copy, 0, bytes);
  } else {
    for (const std::size_t block : changed_blocks)
      disk_.write(copy, block * block_bytes, bytes.substr(block * block_bytes, block_bytes));
  }
  disk_.sync(copy, bytes.size());
  synced_.at(copy) = true;
}

}  // namespace idmint::disk
