#include "tests/simulation/fake_disk.hpp"

#include <algorithm>
#include <system_error>

namespace idmint::sim {
namespace {

constexpr std::size_t sector_bytes = 32;

}  // namespace

void FakeDisk::count_call() {
  if (calls_until_crash && (*calls_until_crash)-- == 0) {
    calls_until_crash.reset();
    throw Crash{};
  }
}

std::optional<std::string> FakeDisk::read(std::size_t copy, std::size_t offset, std::size_t length) {
  const std::optional<std::string>& bytes = files_.at(copy).cached;
  if (!bytes) return std::nullopt;
  std::string part = bytes->substr(std::min(offset, bytes->size()), length);
  bytes_moved += part.size();
  return part;
}

// A new file gets the inode number of the one before it, as it often does on ext4.
void FakeDisk::make_file(std::size_t copy) {
  if (!files_.at(copy).cached) files_.at(copy) = {.cached = "", .id = {copy + 1, dice_.any() | 1U}};
}

disk::Binding FakeDisk::binding() {
  const auto id_of = [](const File& file) { return file.cached ? file.id : disk::FileId{}; };
  return {machine, {3, 1}, {id_of(files_[0]), id_of(files_[1])}};
}

void FakeDisk::set(std::size_t copy, const std::optional<std::string>& bytes) {
  make_file(copy);
  files_.at(copy) = {.cached = bytes, .stored = bytes, .id = files_.at(copy).id};
}

void FakeDisk::restore(const Contents& contents) {
  files_ = {};
  for (std::size_t copy = 0; copy < 2; ++copy) set(copy, contents.at(copy));
}

void FakeDisk::write(std::size_t copy, std::size_t offset, std::string_view bytes) {
  count_call();
  File& file = files_.at(copy);
  bytes_moved += bytes.size();
  const std::size_t end = offset + bytes.size();
  file.cached->resize(std::max(file.cached->size(), end));
  file.cached->replace(offset, bytes.size(), bytes);
  for (std::size_t sector = offset / sector_bytes; sector * sector_bytes < end; ++sector)
    file.dirty_sectors.insert(sector);
}

void FakeDisk::sync(std::size_t copy, std::size_t length) {
  count_call();
  File& file = files_.at(copy);
  file.cached->resize(length);
  flush(file, !syncs_fail);
  if (syncs_fail) throw std::system_error(std::make_error_code(std::errc::io_error), "cannot sync");
}

void FakeDisk::flush(File& file, bool reliably) {
  if (file.dirty_sectors.empty()) return;
  const std::size_t odds_of_loss = reliably ? 0 : dice_.pick<std::size_t>({0, 1, 2, 8});
  std::string stored = file.stored.value_or("");
  if (odds_of_loss != 1) stored.resize(file.cached->size());
  for (const std::size_t sector : file.dirty_sectors) {
    const std::size_t start = sector * sector_bytes;
    if (start >= stored.size() || (odds_of_loss > 0 && dice_.one_in(odds_of_loss))) continue;
    stored.replace(start, sector_bytes, *file.cached, start, sector_bytes);
  }
  file.stored = std::move(stored);
  file.dirty_sectors.clear();
}

void FakeDisk::lose_power() {
  for (File& file : files_) {
    flush(file, false);
    file.cached = file.stored;
  }
}

void FakeDisk::settle() {
  for (File& file : files_) {
    flush(file, !syncs_fail);
    file.cached = file.stored;
  }
}

bool FakeDisk::both_copies_valid() const {
  return std::ranges::all_of(files_, [](const File& file) {
    return file.stored && file.stored == file.cached &&
           std::holds_alternative<disk::StateCopy>(disk::decode_state(*file.stored));
  });
}

}  // namespace idmint::sim
