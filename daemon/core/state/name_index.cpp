#include "daemon/core/state/name_index.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

namespace idmint::core {

// Hashes and compares numbers as the names that they stand for.
struct ByName {
  using is_transparent = void;  // NOLINT(readability-identifier-naming): the library's own name

  const NameIndex::NameOf* name_of;

  [[nodiscard]] std::string_view name(std::uint32_t number) const { return (*name_of)(number); }
  [[nodiscard]] static std::string_view name(std::string_view text) { return text; }

  std::size_t operator()(auto item) const { return std::hash<std::string_view>{}(name(item)); }
  bool operator()(auto one, auto other) const { return name(one) == name(other); }
};

struct NameIndex::Numbers {
  boost::unordered_flat_set<std::uint32_t, ByName, ByName> set;
};

NameIndex::NameIndex(NameOf name_of) : name_of_(std::move(name_of)) { reset(0); }
NameIndex::~NameIndex() = default;

std::optional<std::uint32_t> NameIndex::find(std::string_view name) const {
  const auto found = numbers_->set.find(name);
  return found == numbers_->set.end() ? std::nullopt : std::optional{*found};
}

void NameIndex::insert(std::uint32_t number) { numbers_->set.insert(number); }
void NameIndex::erase(std::uint32_t number) { numbers_->set.erase(number); }

void NameIndex::reset(std::size_t expected) {
  numbers_ = std::make_unique<Numbers>(Numbers{decltype(Numbers::set){0, {&name_of_}, {&name_of_}}});
  numbers_->set.reserve(expected);
}

}  // namespace idmint::core
