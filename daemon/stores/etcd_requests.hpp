#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

// The parts of a request to etcd's JSON gateway, and of its reply.
//
// Requests are written as text, since to build them as values took longer than etcd takes to run them. Keys
// and values are in base64, so nothing needs escaping.
namespace idmint::stores::etcd {

using Json = nlohmann::json;
using Parts = std::vector<std::string>;

struct Entry {
  std::string key;
  std::string value;
  std::uint64_t revision = 0;
};

// The keys from `first` up to `end`, as they were at `revision`, or else now.
struct Range {
  std::string first;
  std::string end;
  std::size_t limit = 0;
  std::uint64_t revision = 0;

  [[nodiscard]] std::string text() const;
};

std::string transaction(const Parts& comparisons, const Parts& on_success, const Parts& on_failure = {});

// What a transaction can do.
std::string reading(std::string_view key);
std::string reading(const Range& range);
std::string putting(std::string_view key, std::string_view value);
std::string deleting(std::string_view key);
std::string nested(const std::string& transaction);

// etcd checks the user's rights and its own quota only for the puts at a transaction's top level, even those
// that it won't make. This one brings those checks on, and would change no value.
std::string touching(std::string_view key);

// What it can compare.
std::string is_unchanged(std::string_view key, const std::optional<Entry>& held);
Parts has_token(std::string_view key, const std::string& token);

// These throw if the reply has another shape.
std::span<const Json> responses_in(const Json& transaction);
std::vector<Entry> entries_of(const Json& range);
std::optional<Entry> entry_in(const Json& response);
std::uint64_t revision_in(const Json& reply);

}  // namespace idmint::stores::etcd
