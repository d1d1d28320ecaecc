#pragma once

#include <algorithm>
#include <string>

#include "config/config.hpp"

// Under the default key_format, `users:vip` and `teams:vip` are one counter in the store. That causes no
// duplicate, but what one sequence does to such a counter can use up the range of the other.
namespace idmint::core {

// The store keys that a sequence can have: its own, and for its counter keys any text between a prefix and a
// suffix.
class StoreKeys {
 public:
  explicit StoreKeys(const config::Generator& sequence) : own_(sequence.key_format.render("")) {
    const std::string sample = sequence.key_format.render("\n");  // No name or format has a line break.
    const std::size_t gap = sample.find('\n');
    has_others_ = sequence.max_keys > 0 && gap != std::string::npos;
    if (!has_others_) return;
    prefix_ = sample.substr(0, gap);
    suffix_ = sample.substr(gap + 1);
  }

  [[nodiscard]] const std::string& own() const { return own_; }

  [[nodiscard]] bool contains(const std::string& key) const {
    return key == own_ || (has_others_ && key.size() > prefix_.size() + suffix_.size() &&
                           key.starts_with(prefix_) && key.ends_with(suffix_));
  }

  [[nodiscard]] bool can_meet(const StoreKeys& other) const {
    if (contains(other.own_) || other.contains(own_)) return true;
    return has_others_ && other.has_others_ &&
           (prefix_.starts_with(other.prefix_) || other.prefix_.starts_with(prefix_)) &&
           (suffix_.ends_with(other.suffix_) || other.suffix_.ends_with(suffix_));
  }

 private:
  std::string own_;
  bool has_others_ = false;
  std::string prefix_;
  std::string suffix_;
};

inline bool are_sequences_in_one_store(const config::Generator& one, const config::Generator& other) {
  return one.traits().source == config::Source::counter && other.type == one.type && !one.store.empty() &&
         one.store == other.store && one.name != other.name;
}

// Another sequence whose range ends from `least_max` to `most_max`, and which can use the counter that
// `sequence` calls `store_key`; or null. A sequence may always move its own counter, even if a counter key of
// another sequence leads to it.
inline const config::Generator* smaller_sequence_sharing(const std::vector<config::Generator>& all,
                                                         const config::Generator& sequence,
                                                         const std::string& store_key,
                                                         std::uint64_t least_max, std::uint64_t most_max) {
  const bool is_own = store_key == sequence.key_format.render("");
  const auto found = std::ranges::find_if(all, [&](const config::Generator& other) {
    if (other.max < least_max || other.max > most_max || !are_sequences_in_one_store(sequence, other))
      return false;
    const StoreKeys keys{other};
    return is_own ? keys.own() == store_key : keys.contains(store_key);
  });
  return found == all.end() ? nullptr : &*found;
}

}  // namespace idmint::core
