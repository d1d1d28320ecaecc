#include "client-lib/cli/decode/printer.hpp"

#include <array>

#include <fmt/compile.h>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {
namespace {

namespace chrono = std::chrono;

constexpr std::uint64_t largest_exact_in_javascript = (std::uint64_t{1} << 53U) - 1;

// As format_time does, but with an offset, and without the stream that makes it too slow for millions.
void append_time(UnixMs time, const std::optional<Zone>& zone, std::string& out) {
  const auto offset = chrono::floor<chrono::minutes>(zone ? zone->offset_at(time) : 0s);
  const auto day = chrono::floor<chrono::days>(time + offset);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{time + offset - day};
  std::array<char, 32> text{};
  char* end =
      fmt::format_to(text.data(), FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}"), int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
  out.append(text.data(), end);
  if (offset == 0min)
    out += 'Z';
  else
    out += format_utc_offset(offset);
}

Json number_json(std::uint64_t number) {
  return number > largest_exact_in_javascript ? Json(std::to_string(number)) : Json(number);
}

const char* kind_of(const Decoded& decoded) { return decoded.is_uuid ? "uuid" : "number"; }

}  // namespace

void append_text(const Decoded& decoded, const std::optional<Zone>& zone, std::string& out) {
  const auto add_field = [&out](std::string_view name, std::string_view value) {
    out += ' ';
    out += name;
    out += '=';
    out += value;
  };
  const auto add_note = [&out](std::string_view note) { out.append("  ") += paint(Colour::yellow, note); };

  out.append(decoded.id).append("  ");
  if (decoded.time)
    append_time(*decoded.time, zone, out);
  else
    out += "no time";
  out += ' ';
  for (const auto& [name, value] : decoded.fields) add_field(name, fmt::format_int{value}.c_str());
  if (!decoded.host.empty()) add_field("host", printable(decoded.host));
  if (!decoded.plain_id.empty()) add_field(kind_of(decoded), decoded.plain_id);
  out.append("  (").append(decoded.label) += ')';
  if (decoded.in_future)
    add_note(decoded.is_uuid ? "in the future: check its maker's clock"
                             : "in the future: check the layout and epoch");
  for (const std::string_view note : decoded.notes) add_note(note);
  out += '\n';
}

void append_json(const Decoded& decoded, const std::optional<Zone>& zone, std::string& out) {
  Json json{{"id", decoded.id},
            {"unix_ms", nullptr},
            {"time", nullptr},
            {"fields", Json::object()},
            {"layout", decoded.label}};
  if (decoded.time) {
    std::string time;
    append_time(*decoded.time, zone, time);
    json["unix_ms"] = decoded.time->time_since_epoch().count();
    json["time"] = time;
    json["future"] = decoded.in_future;
  }
  for (const auto& [name, value] : decoded.fields) json["fields"][std::string{name}] = number_json(value);
  if (decoded.node) json["node"] = number_json(*decoded.node);
  if (!decoded.host.empty()) json["host"] = decoded.host;
  if (!decoded.plain_id.empty()) json[kind_of(decoded)] = decoded.plain_id;
  if (!decoded.notes.empty()) json["notes"] = decoded.notes;
  out.append(json.dump()) += '\n';
}

}  // namespace idmint::cli
