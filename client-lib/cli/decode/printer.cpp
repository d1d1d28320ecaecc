#include "client-lib/cli/decode/printer.hpp"

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {
namespace {

namespace chrono = std::chrono;

constexpr std::uint64_t largest_exact_in_javascript = (std::uint64_t{1} << 53U) - 1;

// As format_time does, but with an offset, and without the stream that makes it too slow for millions.
void append_time(UnixMs time, const std::optional<Zone>& zone, std::string& out) {
  // An offset could carry the last day of 9999 into a year that has five digits.
  const bool is_local = zone && time < end_of_time - 24h;
  const auto offset = chrono::floor<chrono::minutes>(is_local ? zone->offset_at(time) : 0s);
  const auto day = chrono::floor<chrono::days>(time + offset);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{time + offset - day};
  out += "0000-00-00T00:00:00.000";
  const auto put = [text = out.end() - 23](int last_place, std::int64_t number) {
    for (auto digit = text + last_place; number > 0; number /= 10)
      *digit-- = static_cast<char>('0' + number % 10);
  };
  put(3, int{date.year()});
  put(6, unsigned{date.month()});
  put(9, unsigned{date.day()});
  put(12, clock.hours().count());
  put(15, clock.minutes().count());
  put(18, clock.seconds().count());
  put(22, clock.subseconds().count());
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
  for (const auto& [name, value] : decoded.fields) {
    const fmt::format_int digits{value};
    add_field(name, {digits.data(), digits.size()});
  }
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
