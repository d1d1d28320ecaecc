#include "config/writer/writer.hpp"

#include <yaml-cpp/emitter.h>
#include <nlohmann/json.hpp>

namespace idmint::config {
namespace {

// Whether every YAML library takes it for text without quotes. To some, off is false and 0660 is a number.
bool may_go_unquoted(const std::string& text) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz/";
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyz/0123456789_.-";
  constexpr std::array<std::string_view, 9> reserved{"true", "false", "yes", "no",  "y",
                                                     "n",    "on",    "off", "null"};
  const std::string lower = to_lower(text);
  if (lower.empty() || lower.find_first_not_of(plain) != std::string::npos) return false;
  if (letters.find(lower.front()) != std::string_view::npos) return std::ranges::count(reserved, lower) == 0;
  const std::string unit = lower.substr(std::min(lower.find_first_not_of("0123456789"), lower.size()));
  return unit == "ms" || unit == "s" || unit == "m" || unit == "h" || unit == "d";
}

void emit_text(YAML::Emitter& out, const std::string& text) {
  if (!may_go_unquoted(text)) out << YAML::DoubleQuoted;
  out << text;
}

// NOLINTNEXTLINE(misc-no-recursion): settings are at most four deep
void emit(YAML::Emitter& out, const nlohmann::ordered_json& value) {
  if (value.is_object()) {
    out << YAML::BeginMap;
    for (const auto& entry : value.items()) {
      emit_text(out, entry.key());
      emit(out, entry.value());
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << YAML::Flow << YAML::BeginSeq;
    for (const auto& item : value) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_text(out, value.get<std::string>());
  } else {
    out << value.dump();
  }
}

}  // namespace

std::string to_yaml(const Config& config) {
  YAML::Emitter out;
  emit(out, settings_of(config));
  return fmt::format("{}{}\n", config.development ? "# These settings are for idmintd --dev only.\n" : "",
                     out.c_str());
}

}  // namespace idmint::config
