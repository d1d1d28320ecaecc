#include "daemon/disk/state_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "protocol/base/text.hpp"

namespace idmint::disk {
namespace {

// Room for a few thousand more keys, so that a disk which fills up later does not stop saves at once.
void try_to_set_room_aside(int file, std::size_t length) {
  constexpr off_t room = 65'536;
  ::fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (static_cast<off_t>(length) / room + 2) * room);
}

bool write_all(int file, std::string_view bytes, std::size_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno != EINTR) return false;
    if (written <= 0) continue;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::size_t>(written);
  }
  return true;
}

constexpr std::string_view stamp_prefix = "state.saved-";

}  // namespace

// The kernel's own file for the DMI UUID is not read unasked. A container would see its node's, and its
// volume may move to another node.
MachineId this_machine() {
  const char* given = std::getenv("IDMINT_MACHINE_ID");
  if (given != nullptr && !trim(given).empty()) return {std::string{trim(given)}};
  MachineId machine;
  std::ifstream{"/etc/machine-id"} >> machine.system;
  if (machine.system == "uninitialized")
    machine.system.clear();  // systemd's word for an image that has not booted yet
  if (const char* file = std::getenv("IDMINT_DMI_UUID_FILE")) std::ifstream{file} >> machine.hardware;
  return machine;
}

bool lock_exclusively(const Descriptor& file) {
  for (int attempt = 0; ::flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK || attempt == 50) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

StateDirectory::StateDirectory(std::string path, Access access, MachineId machine)
    : path_(std::move(path)),
      access_(access),
      machine_(std::move(machine)),
      directory_(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  check(static_cast<bool>(directory_), "open", "");
  if (access == Access::inspect) return;
  lock();
  reload_from_disk(0);
  reload_from_disk(1);
}

void StateDirectory::lock() {
  const bool locked = lock_exclusively(directory_);
  if (!locked && errno == EWOULDBLOCK) errno = EBUSY;
  check(locked, "lock", "");
}

// A killed daemon may have left a copy that is whole only in the page cache. It must not be relied on
// while the other is overwritten, so it is flushed and dropped, and then read from the disk itself.
void StateDirectory::reload_from_disk(std::size_t copy) {
  if (!open(copy, false)) return;
  ::fdatasync(files_.at(copy).get());
  ::posix_fadvise(files_.at(copy).get(), 0, 0, POSIX_FADV_DONTNEED);
}

void StateDirectory::make(const std::string& path) {
  std::filesystem::path made;
  for (const auto& part : std::filesystem::absolute(path)) {
    const std::filesystem::path parent = made;
    made /= part;
    if (::mkdir(made.c_str(), 0755) != 0) {
      if (errno == EEXIST) continue;
      throw std::system_error(errno, std::generic_category(), fmt::format("cannot make {}", made.string()));
    }
    const StateDirectory above{parent, Access::inspect};
    above.check(::fsync(above.directory_.get()) == 0, "sync", "");
  }
}

Descriptor StateDirectory::open_file(const char* name, int flags) {
  Descriptor file{::openat(directory_.get(), name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600)};
  if (!file && errno == ENOENT && (flags & O_CREAT) == 0) return file;
  check(static_cast<bool>(file), "open", name);

  // What root makes in a service user's directory must be that user's.
  struct stat owner{};
  if ((flags & O_EXCL) != 0 && ::geteuid() == 0 && ::fstat(directory_.get(), &owner) == 0)
    check(::fchown(file.get(), owner.st_uid, owner.st_gid) == 0, "set the owner of", name);
  return file;
}

// Opens the file anew if its name no longer leads to the one that is open.
bool StateDirectory::open(std::size_t copy, bool create) {
  const char* name = copy_names.at(copy);
  Descriptor& file = files_.at(copy);
  struct stat named{};
  struct stat held{};
  if (file && ::fstatat(directory_.get(), name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
      ::fstat(file.get(), &held) == 0 && named.st_ino == held.st_ino) {
    return true;
  }
  file = Descriptor{};
  names_unsynced_ = true;
  file = open_file(name, access_ == Access::inspect ? O_RDONLY : O_RDWR);
  if (!file && create) file = open_file(name, O_RDWR | O_CREAT | O_EXCL);
  return static_cast<bool>(file);
}

std::optional<std::string> StateDirectory::read(std::size_t copy, std::size_t offset, std::size_t most) {
  if (!open(copy, false)) return std::nullopt;
  struct stat status{};
  check(::fstat(files_.at(copy).get(), &status) == 0, "read", copy_names.at(copy));
  const auto size = std::min(static_cast<std::size_t>(status.st_size), max_state_bytes);
  std::string bytes(std::min(size - std::min(size, offset), most), '\0');
  std::size_t length = 0;
  while (length < bytes.size()) {
    const ssize_t count = ::pread(files_.at(copy).get(), &bytes[length], bytes.size() - length,
                                  static_cast<off_t>(offset + length));
    check(count >= 0, "read", copy_names.at(copy));
    if (count == 0) break;
    length += static_cast<std::size_t>(count);
  }
  bytes.resize(length);
  return bytes;
}

void StateDirectory::write(std::size_t copy, std::size_t offset, std::string_view bytes) {
  check(write_all(files_.at(copy).get(), bytes, offset), "write", copy_names.at(copy));
}

void StateDirectory::sync(std::size_t copy, std::size_t length) {
  const int file = files_.at(copy).get();
  const auto size = static_cast<off_t>(length);
  check(::lseek(file, 0, SEEK_END) == size || ::ftruncate(file, size) == 0, "resize", copy_names.at(copy));
  if (std::exchange(lengths_.at(copy), length) != length) try_to_set_room_aside(file, length);
  check(::fdatasync(file) == 0, "sync", copy_names.at(copy));
  check(!names_unsynced_ || ::fsync(directory_.get()) == 0, "sync", "");
  names_unsynced_ = false;
}

Binding StateDirectory::binding() {
  return {machine_, identify(directory_), {identify(files_[0]), identify(files_[1])}};
}

FileId StateDirectory::identify(const Descriptor& file) const {
  // These file systems may number their inodes anew at each mount: FAT, exFAT, FUSE, 9p, SMB in two kinds,
  // and overlayfs.
  constexpr std::array<std::uint32_t, 7> renumbering{0x4d44,     0x2011bab0, 0x65735546, 0x01021997,
                                                     0xff534d42, 0xfe534d42, 0x794c7630};
  if (!file) return {};
  struct statfs system{};
  struct statx status{};
  check(::fstatfs(file.get(), &system) == 0 &&
            ::statx(file.get(), "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) == 0,
        "read", "");
  FileId id;
  if (std::ranges::count(renumbering, static_cast<std::uint32_t>(system.f_type)) == 0)
    id.inode = status.stx_ino;
  if ((status.stx_mask & STATX_BTIME) != 0)
    id.born_ns =
        static_cast<std::uint64_t>(status.stx_btime.tv_sec) * 1'000'000'000 + status.stx_btime.tv_nsec;
  return id;
}

// Nothing if the file is gone. A file system that numbers its files anew may not keep birth times through a
// rename either.
std::optional<FileId> StateDirectory::identify_stamp(const std::string& name) const {
  const Descriptor file{::openat(directory_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  if (!file) return std::nullopt;
  const FileId id = identify(file);
  return id.inode != 0 ? id : FileId{};
}

std::vector<std::string> StateDirectory::stamp_names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator{path_}) {
    if (std::string name = entry.path().filename(); name.starts_with(stamp_prefix))
      names.push_back(std::move(name));
  }
  return names;
}

std::vector<Stamp> StateDirectory::stamps() {
  std::vector<Stamp> stamps;
  for (const std::string& name : stamp_names()) {
    Stamp stamp;
    char dash = 0;
    std::istringstream parts{name.substr(stamp_prefix.size())};
    if (!(parts >> stamp.generation >> dash >> stamp.named.inode >> dash >> stamp.named.born_ns)) continue;
    stamp.found = identify_stamp(name).value_or(FileId{});
    stamps.push_back(stamp);
  }
  return stamps;
}

void StateDirectory::remove_stamps() {
  for (const std::string& name : stamp_names()) ::unlinkat(directory_.get(), name.c_str(), 0);
}

// It is not synced, so it costs a save next to nothing.
void StateDirectory::stamp(std::uint64_t generation) try {
  const int directory = directory_.get();
  const auto rename_from = [&](const std::string& old) {
    std::string name =
        fmt::format("{}{}-{}-{}", stamp_prefix, generation, stamp_file_.inode, stamp_file_.born_ns);
    if (::renameat(directory, old.c_str(), directory, name.c_str()) != 0) return false;
    stamp_name_ = std::move(name);
    return true;
  };
  if (!stamp_name_.empty() && (rename_from(stamp_name_) || errno != ENOENT)) return;

  remove_stamps();
  const std::string draft = fmt::format("{}new", stamp_prefix);
  open_file(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  stamp_file_ = identify_stamp(draft).value_or(FileId{});
  rename_from(draft);
} catch (const std::system_error&) {
  stamp_name_.clear();  // The next save tries again.
}

void StateDirectory::create(std::string_view bytes) {
  remove_stamps();
  constexpr const char* draft = "state.new";
  const int directory = directory_.get();
  for (const char* name : copy_names) {
    ::unlinkat(directory, draft, 0);
    const Descriptor file = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
    try_to_set_room_aside(file.get(), bytes.size());
    check(write_all(file.get(), bytes, 0) && ::fsync(file.get()) == 0, "write", draft);
    // Linked rather than moved: a crash here must not make lost state look like none at all.
    ::linkat(directory, name, directory, fmt::format("{}.damaged", name).c_str(), 0);
    check(::renameat(directory, draft, directory, name) == 0 && ::fsync(directory) == 0, "create", name);
  }
}

std::string StateDirectory::instance() const {
  std::string boot_id;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot_id;
  std::random_device random;
  if (boot_id.empty()) boot_id = fmt::format("{}-{}", random(), random());  // unknown, so never the same
  struct stat status{};
  check(::fstat(directory_.get(), &status) == 0, "read", "");
  return fmt::format("{}/{}/{}", boot_id, status.st_dev, status.st_ino);
}

void StateDirectory::check(bool succeeded, std::string_view action, std::string_view name) const {
  if (succeeded) return;
  const std::error_code code{errno, std::generic_category()};
  throw std::system_error(code,
                          fmt::format("cannot {} {}{}{}", action, path_, name.empty() ? "" : "/", name));
}

}  // namespace idmint::disk
