#include "config/reader/files.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "protocol/base/descriptor.hpp"

namespace idmint::config {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_unreadable(const std::string& path, std::string_view cause) {
  throw BadInput("cannot read the config {}: {}; check the path and its permissions", quote(path), cause);
}

// Whether there is nothing of that name, not even a broken link.
bool is_absent(const std::string& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type() == fs::file_type::not_found ||
         error == std::errc::filename_too_long;
}

// It stops one byte past the limit, which is enough for the parser to refuse the file.
File read_file(const std::string& path) {
  std::ifstream stream{path, std::ios::binary};
  File file{printable(path)};
  for (std::array<char, 4096> piece{}; stream && file.bytes.size() <= max_file_bytes;) {
    stream.read(piece.data(), piece.size());
    file.bytes.append(piece.data(), static_cast<std::size_t>(stream.gcount()));
  }
  if (!stream.is_open() || stream.bad()) refuse_unreadable(path, error_text(errno));
  return file;
}

// Hidden names are left out, as a shell's * does. They are editors' locks, or the insides of a ConfigMap.
std::vector<std::string> paths_in(const std::string& folder, std::error_code& error) {
  std::vector<std::string> paths;
  for (fs::directory_iterator entry{folder, error}; entry != fs::directory_iterator{};
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::string ending_of(const std::string& path) { return to_lower(fs::path{path}.extension().native()); }

std::vector<std::string> drop_ins_of(const std::string& main) {
  const std::string folder = main + ".d";
  if (is_absent(folder)) return {};
  std::error_code error;
  std::vector<std::string> paths = paths_in(folder, error);
  if (error) {
    throw BadInput("cannot list the drop-ins in {}: {}; it must be a folder that the daemon's user may read",
                   quote(folder), error.message());
  }
  std::erase_if(
      paths, [](const std::string& path) { return ending_of(path) != ".yaml" && ending_of(path) != ".yml"; });
  return paths;
}

}  // namespace

std::vector<File> read_files(const std::optional<std::string>& main) {
  const std::string path = main.value_or(std::string{default_file});
  std::error_code error;
  const bool may_do_without = !main && !fs::exists(path, error) && !error;
  std::vector<File> files{may_do_without ? File{} : read_file(path)};
  for (const std::string& drop_in : drop_ins_of(path)) {
    // To open a pipe would hang. A link to /dev/null is a usual way to turn a file off.
    if (fs::is_other(drop_in, error) && fs::canonical(drop_in, error) != "/dev/null")
      refuse_unreadable(drop_in, "it is not a regular file");
    files.push_back(read_file(drop_in));
  }
  return files;
}

std::vector<std::string> misnamed_drop_ins(const Config& config) {
  if (config.file.empty() && config.development) return {};
  std::error_code ignored;
  std::vector<std::string> paths =
      paths_in(fmt::format("{}.d", config.file.empty() ? default_file : config.file), ignored);
  std::erase_if(paths, [](const std::string& path) {
    return ending_of(path) != ".json" && ending_of(path) != ".conf";
  });
  return paths;
}

}  // namespace idmint::config
