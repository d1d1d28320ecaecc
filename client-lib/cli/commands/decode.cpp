#include <unistd.h>

#include <array>
#include <map>

#include "client-lib/cli/commands/ids.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

constexpr std::size_t max_line_bytes = 1024;
constexpr std::uint64_t largest_exact_in_javascript = (std::uint64_t{1} << 53U) - 1;

// A burst, a crash or another host's clock can put an honest ID a little ahead.
constexpr Millis future_beyond = 1min;

struct Decoded {
  std::string id;
  std::string label;
  std::optional<UnixMs> time;
  std::vector<std::pair<std::string, std::uint64_t>> fields;
  std::optional<std::uint64_t> node;
  std::string host;

  [[nodiscard]] bool in_future() const {
    return time && *time > std::chrono::floor<Millis>(std::chrono::system_clock::now()) + future_beyond;
  }
};

Json number_json(std::uint64_t number) {
  return number > largest_exact_in_javascript ? Json(std::to_string(number)) : Json(number);
}

std::string json_line(const Decoded& decoded) {
  Json json{{"id", decoded.id},
            {"unix_ms", nullptr},
            {"time", nullptr},
            {"fields", Json::object()},
            {"layout", decoded.label}};
  if (decoded.time) {
    json["unix_ms"] = decoded.time->time_since_epoch().count();
    json["time"] = format_time(*decoded.time);
    json["future"] = decoded.in_future();
  }
  for (const auto& [name, value] : decoded.fields) json["fields"][name] = number_json(value);
  if (decoded.node) json["node"] = number_json(*decoded.node);
  if (!decoded.host.empty()) json["host"] = decoded.host;
  return json.dump() + '\n';
}

std::string text_line(const Decoded& decoded) {
  std::string line =
      fmt::format("{}  {} ", decoded.id, decoded.time ? format_time(*decoded.time) : "no time");
  for (const auto& [name, value] : decoded.fields) line += fmt::format(" {}={}", name, value);
  if (!decoded.host.empty()) line += fmt::format(" host={}", printable(decoded.host));
  line += fmt::format("  ({})", decoded.label);
  const char* suspect = decoded.label == "uuid7" ? "its maker's clock" : "the layout and epoch";
  if (decoded.in_future()) line += paint(Colour::yellow, fmt::format("  in the future: check {}", suspect));
  return line + '\n';
}

class Decoder {
 public:
  Decoder(const Target& target, const FormatFlags& flags, bool json)
      : format_(choose_format(target, flags)), json_(json) {
    if (!format_.nodes_in_store) return;
    try {
      for (const Json& node : ask_daemon(target, Op::nodes)) hosts_[node.at("node")] = node.at("host");
    } catch (const Error& failure) {
      complain(fmt::format("hosts can't be named: {}", failure.what()));
    }
  }

  // A bad ID is reported, and the rest go on. `line` is 0 for an argument.
  void take(std::string_view text, std::uint64_t line) {
    try {
      if (text.size() > max_line_bytes) throw BadInput("this is too long for an ID; give one ID a line");
      const std::optional<Id> id = read_pasted_id(text);
      if (!id && line == 0) throw BadInput("an argument is empty; give an ID");
      if (!id) return;
      const Decoded decoded = std::visit([this](const auto& value) { return this->decode(value); }, *id);
      pending_ += json_ ? json_line(decoded) : text_line(decoded);
    } catch (const BadInput& error) {
      flush();
      complain(line == 0 ? error.what() : fmt::format("line {}: {}", line, error.what()));
      failed_ = true;
    }
  }

  void flush() { print(std::exchange(pending_, {})); }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  [[nodiscard]] Decoded decode(std::uint64_t id) const {
    if (format_.uuid7) throw BadInput("{} is not a UUID; name its layout instead", id);
    const Layout& layout = format_.layout;
    Decoded decoded{std::to_string(id), format_.label, layout.time_of(id)};
    for (const Field& field : layout.fields())
      if (&field != &layout.time()) decoded.fields.emplace_back(field.name, field.of(id));
    if (layout.max_node() > 0) decoded.node = layout.node_of(id);
    if (const auto host = hosts_.find(layout.node_of(id)); host != hosts_.end()) decoded.host = host->second;
    return decoded;
  }

  [[nodiscard]] static Decoded decode(const UuidBytes& uuid) {
    const unsigned version = uuid_version(uuid);
    Decoded decoded{format_uuid(uuid), version == 0 ? "uuid" : fmt::format("uuid{}", version)};
    if (version != 7) return decoded;
    if (uuid7_time(uuid) > end_of_time)
      throw BadInput("{} is dated past the year 9999; check it", decoded.id);
    decoded.time = uuid7_time(uuid);
    decoded.fields.emplace_back("counter", uuid7_counter(uuid));
    return decoded;
  }

  IdFormat format_;
  bool json_;
  std::map<std::uint64_t, std::string> hosts_;
  std::string pending_;
  bool failed_ = false;
};

// Output keeps pace with input, and memory stays constant however long the input or its lines.
void decode_input(Decoder& decoder) {
  std::array<char, 65'536> buffer{};
  std::string line;
  std::uint64_t number = 1;
  char previous = '\0';
  for (ssize_t count = 0; (count = ::read(STDIN_FILENO, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read the input");
    const std::string_view chunk{buffer.data(), static_cast<std::size_t>(count)};
    if (number == 1 && (chunk.starts_with("\xFF\xFE") || chunk.starts_with("\xFE\xFF")))
      throw BadInput("the input is UTF-16; save it as UTF-8, or pipe it through `iconv -f utf-16`");
    for (const char byte : chunk) {
      if (byte == '\r' || (byte == '\n' && previous != '\r')) {
        decoder.take(line, number++);
        line.clear();
      } else if (byte != '\n' && line.size() <= max_line_bytes) {
        line += byte;
      }
      previous = byte;
    }
    decoder.flush();
  }
  decoder.take(line, number);
}

}  // namespace

int decode(const Target& target, const FormatFlags& flags, const std::vector<std::string>& ids, bool json) {
  Decoder decoder{target, flags, json};
  for (const std::string& id : ids) decoder.take(id, 0);
  if (ids.empty()) decode_input(decoder);
  decoder.flush();
  return decoder.failed() ? 1 : 0;
}

}  // namespace idmint::cli
