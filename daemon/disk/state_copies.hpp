#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/disk/state_image.hpp"

namespace idmint::disk {

inline constexpr std::array<const char*, 2> copy_names{"state.a", "state.b"};

// Two files, 0 and 1. Every call may block, and throws std::system_error when it fails.
class Disk {
 public:
  virtual ~Disk() = default;

  // Gives up to `length` bytes from `offset`, or nothing for a missing file.
  virtual std::optional<std::string> read(std::size_t copy, std::size_t offset, std::size_t length) = 0;
  std::optional<std::string> read_all(std::size_t copy) { return read(copy, 0, SIZE_MAX); }

  // Makes the file, empty, if it is missing.
  virtual void make_file(std::size_t copy) = 0;
  virtual void write(std::size_t copy, std::size_t offset, std::string_view bytes) = 0;

  // Cuts the file to `length`, and makes it durable.
  virtual void sync(std::size_t copy, std::size_t length) = 0;

  // Where the files are now.
  virtual Binding binding() = 0;

  // A disk that nobody can copy files onto needs no stamps. stamp() leaves just one, as far as it can: it
  // never fails a save.
  virtual std::vector<Stamp> stamps() { return {}; }
  virtual void stamp(std::uint64_t /*generation*/) {}
};

// The disk of an ephemeral or --dev daemon. The code above it works as it does on a real disk.
class MemoryDisk final : public Disk {
 public:
  explicit MemoryDisk(const std::string& bytes) : copies_{bytes, bytes} {}

  std::optional<std::string> read(std::size_t copy, std::size_t offset, std::size_t length) override {
    return copies_.at(copy).substr(std::min(offset, copies_.at(copy).size()), length);
  }
  void make_file(std::size_t /*copy*/) override {}
  void write(std::size_t copy, std::size_t offset, std::string_view bytes) override {
    std::string& all = copies_.at(copy);
    all.resize(std::max(all.size(), offset + bytes.size()));
    all.replace(offset, bytes.size(), bytes);
  }
  void sync(std::size_t copy, std::size_t length) override { copies_.at(copy).resize(length); }
  Binding binding() override { return {}; }

 private:
  std::array<std::string, 2> copies_;
};

// Keeps the state in two copies, either of which is enough alone: a save is complete only when both are
// synced, and one is overwritten only while the other is known to be valid. A start loads the newest valid
// copy.
//
// The copies are overwritten in place, which is cheaper than a rename and works on a full disk, though not on
// btrfs. Only the 4 KiB blocks that changed are written, except after a start, a reload, damage or a failed
// sync.
class StateCopies {
 public:
  // Reads both copies, and flags the state as copied if it was saved somewhere else. Throws BadInput if a
  // copy is from a later release.
  explicit StateCopies(Disk& disk);

  // The newest valid copy. It is null if there is none, and after the first save.
  [[nodiscard]] const core::Snapshot* state() const { return loaded_ ? &loaded_->snapshot : nullptr; }

  // What was wrong with each copy when it was read; empty if nothing.
  [[nodiscard]] const std::array<std::string, 2>& faults() const { return faults_; }

  // The first save is of the whole state, and binds it to its place. After a failure the changes are kept,
  // and the next save writes them too.
  void save(const core::Snapshot& changes);

  // For a reload, after the first save: the state with all changes so far, and a save that leaves out
  // whatever `whole` lacks.
  [[nodiscard]] core::Snapshot current() const;
  void replace(const core::Snapshot& whole);

 private:
  bool looks_intact(std::size_t copy);
  void bind();
  void overwrite(std::size_t copy, bool whole, const std::set<std::size_t>& changed_blocks);

  Disk& disk_;
  std::optional<StateCopy> loaded_;
  std::optional<StateImage> image_;       // from the first save on
  decltype(StateCopy::unknown) unknown_;  // likewise
  std::uint64_t generation_ = 0;
  MachineId machine_;
  std::array<std::string, 2> faults_;
  std::size_t valid_ = 0;         // the copy that must be overwritten last
  std::array<bool, 2> synced_{};  // whether each copy is known to hold the image
};

}  // namespace idmint::disk
