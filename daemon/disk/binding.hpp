#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

// What ties a state to one machine and one set of files, so that a copy of it can be told from the original.
// Each save records it. A start that finds a different one flags the state as copied, and the engine then
// refuses every generator that depends on the state. Claimed node numbers and shared counters need no such
// guard, since a store keeps any two daemons apart.
//
// It leaves out all that changes in ordinary use: device numbers, paths, owners and change times. A part that
// is unknown, then or now, is never taken for a difference, since a false alarm is an outage.
namespace idmint::disk {

// An empty text is unknown.
struct MachineId {
  std::string system;    // /etc/machine-id, or what stands in for it
  std::string hardware;  // the DMI UUID
};

// A file system soon gives a freed inode number to another file, but not with the same birth time. A 0 is
// unknown.
struct FileId {
  std::uint64_t inode = 0;
  std::uint64_t born_ns = 0;
};

struct Binding {
  MachineId machine;
  FileId folder;
  std::array<FileId, 2> copies;
};

// An empty file beside the state, named state.saved-GENERATION-INODE-BIRTH, which is renamed after each save.
// It detects a backup that is copied over the state's files, and so keeps their inodes. Either the stamp's
// name then has a later generation than the state, or the backup has replaced the stamp too, which is then
// not the file that its name describes.
struct Stamp {
  std::uint64_t generation = 0;  // The state was durable at this one.
  FileId named;
  FileId found;
};

template <typename Part>
bool differs(const Part& then, const Part& now) {
  return then != Part{} && now != Part{} && then != now;
}

inline bool differs(FileId then, FileId now) {
  return differs(then.inode, now.inode) || differs(then.born_ns, now.born_ns);
}

// How a state that was saved at `then` and found at `now` is known to be a copy; empty if it is not.
// `is_newest` says which files hold that state. One that is in its place is enough, as the other may have
// been lost and repaired.
inline std::string copied_because(const Binding& then, const Binding& now, std::array<bool, 2> is_newest) {
  if (differs(then.machine.system, now.machine.system)) return "it was last used under another machine ID";
  if (differs(then.machine.hardware, now.machine.hardware))
    return "it was last used on a machine with another DMI UUID";
  if (differs(then.folder, now.folder)) return "its folder is not the one that it was saved in";
  const auto is_in_place = [&](std::size_t copy) {
    return is_newest.at(copy) && !differs(then.copies.at(copy), now.copies.at(copy));
  };
  return is_in_place(0) || is_in_place(1) ? "" : "its files are not the ones that it was saved in";
}

// The same, by the stamps. A power cut can leave a stamp behind the state, but nothing leaves one ahead of
// it.
inline std::string copied_because(const std::vector<Stamp>& stamps, std::uint64_t generation) {
  if (std::ranges::any_of(stamps, [&](const Stamp& stamp) { return stamp.generation > generation; }))
    return "its files are older than the last ones that were saved in its folder";
  const auto is_copy = [](const Stamp& stamp) { return differs(stamp.named, stamp.found); };
  return !stamps.empty() && std::ranges::all_of(stamps, is_copy) ? "its folder was filled from a copy" : "";
}

}  // namespace idmint::disk
