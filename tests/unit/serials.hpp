#pragma once

// What the tests of serials share. Their generator is called "no".
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/test_host.hpp"

namespace idmint::serials {

inline constexpr const char* by_day = "S{yyyy}{MM}{dd}-{n:3}";
inline constexpr const char* by_key = "{key}-{yy}{MM}{dd}-{n}";

inline std::string local(const std::string& format = by_day, const std::string& more = "") {
  return cat("generators: {no: {type: serial, format: '", format, "', scope: host", more, "}}");
}

inline std::string stored(const std::string& format = by_day, const std::string& more = "") {
  return cat(store_line, "generators: {no: {type: serial, format: '", format, "', store: s", more, "}}");
}

inline std::string text(TestHost& host, const std::string& name = "no") {
  return host.config.generators.front().show(host.id(name), split_name(name).key);
}

// Gives the daemon's words, whether it agrees or not.
inline std::string raise_to(TestHost& host, const std::string& above, const std::string& name = "no") {
  const core::Reply reply = host.ask(core::Raise{name, to_number(above), above});
  const auto* refusal = std::get_if<Refusal>(&reply);
  return refusal != nullptr ? refusal->message : std::get<core::Confirmation>(reply).message;
}

inline void restart_with(TestHost& host, const std::string& yaml) {
  if (host.running()) host.stop();
  host.configure(yaml);
  host.start();
}

}  // namespace idmint::serials
