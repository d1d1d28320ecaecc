#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "daemon/disk/state_copies.hpp"
#include "protocol/base/descriptor.hpp"

namespace idmint::disk {

// The state's two files on a real disk. They stay open, so that saves go on when descriptors run out.
class StateDirectory final : public Disk {
 public:
  enum class Access : std::uint8_t {
    inspect,  // reads beside a running daemon
    own,      // takes the lock
  };

  // Throws std::system_error; with device_or_resource_busy if another process has the lock.
  StateDirectory(std::string path, Access access, MachineId machine = {});

  // Makes the directory, and its parents, durably.
  static void make(const std::string& path);

  std::optional<std::string> read(std::size_t copy, std::size_t offset, std::size_t most) override;
  void make_file(std::size_t copy) override { open(copy, true); }
  void write(std::size_t copy, std::size_t offset, std::string_view bytes) override;
  void sync(std::size_t copy, std::size_t length) override;
  Binding binding() override;
  std::vector<Stamp> stamps() override;
  void stamp(std::uint64_t generation) override;

  // Puts both copies in place, each all at once. Files that were there are kept as NAME.damaged.
  void create(std::string_view bytes);

  // Differs in a copy of the directory, and after a reboot.
  [[nodiscard]] std::string instance() const;

 private:
  void lock();
  void reload_from_disk(std::size_t copy);
  bool open(std::size_t copy, bool create);
  Descriptor open_file(const char* name, int flags);
  [[nodiscard]] FileId identify(const Descriptor& file) const;
  [[nodiscard]] std::optional<FileId> identify_stamp(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> stamp_names() const;
  void remove_stamps();
  void check(bool succeeded, std::string_view action, std::string_view name) const;

  std::string path_;
  Access access_;
  MachineId machine_;
  Descriptor directory_;
  std::array<Descriptor, 2> files_;
  std::array<std::size_t, 2> lengths_{};
  bool names_unsynced_ = true;
  std::string stamp_name_;  // empty until this process has made one
  FileId stamp_file_;
};

// Reads IDMINT_MACHINE_ID. Without it, it reads /etc/machine-id, and the DMI UUID from the file that
// IDMINT_DMI_UUID_FILE names.
MachineId this_machine();

// Takes an exclusive lock. It waits a moment, for a holder that was just told to end.
bool lock_exclusively(const Descriptor& file);

}  // namespace idmint::disk
