#pragma once

#include <algorithm>
#include <utility>

#include "daemon/stores/etcd_requests.hpp"
#include "daemon/stores/store.hpp"

namespace idmint::stores::etcd {

struct Write {
  Parts comparisons;
  Parts puts;
};

// The adds of one key, since a transaction may put a key only once.
struct Counter {
  std::string key;
  std::string mark_key;  // empty unless an add has a mark
  std::vector<std::pair<const core::Add*, core::AddResult*>> adds;
  std::optional<Entry> held;
  std::optional<Entry> held_mark;

  void set_results(const core::AddResult& result) const {
    for (const auto& [add, own] : adds) *own = result;
  }

  [[nodiscard]] std::vector<std::string> keys() const {
    return mark_key.empty() ? std::vector{key} : std::vector{key, mark_key};
  }

  [[nodiscard]] Parts reads() const {
    return texts_of(keys(), [](const std::string& one) { return reading(one); });
  }

  void take_reads(std::span<const Json> responses) {
    if (responses.size() != keys().size()) throw StoreError::no_answer("etcd's reply lacks a read");
    held = entry_in(responses.front());
    if (!mark_key.empty()) held_mark = entry_in(responses.back());
  }

  // Sets the results as they will be once the write that it gives has succeeded. Gives nothing if the adds
  // need no write.
  [[nodiscard]] std::optional<Write> plan() const try {
    const std::uint64_t before = held ? counter_value(held->value) + 1 : 0;
    const std::uint64_t mark = held_mark ? mark_value(held_mark->value) : 0;
    std::uint64_t next = before;
    for (const auto& [add, result] : adds) {
      const std::uint64_t own_mark = add->has_mark ? mark : 0;
      const std::uint64_t first = std::max({next, own_mark, add->above + 1});
      if (next == 0 && own_mark == 0 && !add->create) {
        *result = core::Missing{};
      } else if (add->amount > max_id || first - 1 > max_id - add->amount) {
        *result = StoreError::refused("its counter would pass 2^63 - 1; move to a new one");
      } else {
        next = first + add->amount;
        *result = core::Counted{{first, next}, before, own_mark};
      }
    }

    Write write{{is_unchanged(key, held)}};
    if (!mark_key.empty()) write.comparisons.push_back(is_unchanged(mark_key, held_mark));
    if (next != before) write.puts.push_back(putting(key, std::to_string(next - 1)));
    if (!mark_key.empty() && next > mark) write.puts.push_back(putting(mark_key, std::to_string(next)));
    return write.puts.empty() ? std::nullopt : std::optional{std::move(write)};
  } catch (const StoreError& refusal) {
    set_results(refusal);
    return std::nullopt;
  }
};

}  // namespace idmint::stores::etcd
