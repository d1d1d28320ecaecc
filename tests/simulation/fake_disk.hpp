#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>

#include "daemon/disk/state_copies.hpp"
#include "tests/simulation/dice.hpp"

namespace idmint::sim {

// Thrown through the state code, as if the process had ended there.
struct Crash {};

// Two files behind a page cache. Sectors are tiny, so that nearly every unsynced write can tear.
class FakeDisk final : public disk::Disk {
 public:
  explicit FakeDisk(std::uint64_t seed) : dice_(seed) {}

  using Contents = std::array<std::optional<std::string>, 2>;

  std::optional<std::string> read(std::size_t copy, std::size_t offset, std::size_t length) override;
  void make_file(std::size_t copy) override;
  void write(std::size_t copy, std::size_t offset, std::string_view bytes) override;
  void sync(std::size_t copy, std::size_t length) override;

  disk::Binding binding() override;

  // Overwrites a file, cache and all, or deletes it.
  void set(std::size_t copy, const std::optional<std::string>& bytes);

  // A backup, and its restore as new files.
  [[nodiscard]] Contents contents() const { return {files_[0].cached, files_[1].cached}; }
  void restore(const Contents& contents);

  // Takes over the other's files and their identities, as a copy of a whole block device does.
  void clone(const FakeDisk& other) { files_ = other.files_; }

  // Each unsynced sector may or may not have reached the disk.
  void lose_power();

  // What a starting daemon does: flush the cache, and drop it.
  void settle();

  [[nodiscard]] bool both_copies_valid() const;

  // Like Linux, a failed sync leaves the cache looking fine, and never writes what it dropped.
  bool syncs_fail = false;
  disk::MachineId machine{"machine"};
  std::size_t bytes_moved = 0;  // read or written
  std::optional<std::size_t> calls_until_crash;

 private:
  struct File {
    std::optional<std::string> cached;
    std::optional<std::string> stored;
    std::set<std::size_t> dirty_sectors;
    disk::FileId id;
  };

  void count_call();
  void flush(File& file, bool reliably);

  Dice dice_;
  std::array<File, 2> files_;
};

}  // namespace idmint::sim
