#include "config/reader/documents.hpp"

#include <map>

namespace idmint::config {

void refuse_set_twice(std::string_view what, const Section& first, const Section& second) {
  throw BadInput("{}: {} is already set at {}; no file overrides another, so keep one of the two",
                 second.origin(), what, first.origin());
}

Documents::Documents(const std::vector<File>& files) {
  for (const auto& [name, bytes] : files) {
    if (bytes.size() > max_file_bytes)
      throw BadInput("{}: larger than 1 MiB; is this the config file?", name);
    const YAML::Node tree = parse_yaml(bytes, name);
    roots_.emplace_back(tree.IsNull() ? YAML::Node{YAML::NodeType::Map} : tree, name);
  }
}

void Documents::allow_only(const std::vector<std::string>& keys) const {
  for (const Section& root : roots_) root.allow_only(keys);
}

std::vector<Section> Documents::find_all(std::string_view key) const {
  std::vector<Section> found;
  for (const Section& root : roots_)
    if (const auto entry = root.find(key)) found.push_back(*entry);
  return found;
}

std::optional<Section> Documents::find(std::string_view key) const {
  const std::vector<Section> found = find_all(key);
  if (found.empty()) return std::nullopt;
  if (found.size() > 1) refuse_set_twice(quote(key), found[0], found[1]);
  return found[0];
}

std::optional<Section> Documents::find_map(std::string_view key) const {
  const std::vector<Section> parts = find_all(key);
  if (parts.empty()) return std::nullopt;
  std::vector<Section> entries;
  std::map<std::string, std::size_t> places;
  for (const Section& part : parts) {
    for (const Section& entry : part.entries()) {
      if (const auto [first, is_new] = places.emplace(entry.key(), entries.size()); !is_new)
        refuse_set_twice(fmt::format("{} under `{}`", quote(entry.key()), key), entries[first->second],
                         entry);
      entries.push_back(entry);
    }
  }
  return parts.front().with_entries(std::move(entries));
}

}  // namespace idmint::config
