#include "config/reader/reader.hpp"

#include <charconv>
#include <span>

#include "config/reader/documents.hpp"
#include "config/reader/parts.hpp"
#include "config/reader/section.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/text.hpp"

namespace idmint::config {
namespace {

constexpr std::uint64_t most_connections = 1'000'000;

std::string parse_path(std::string_view text) {
  if (text.empty() || !is_printable(text)) throw BadInput("{} is not a usable path", quote(text));
  return std::string{text};
}

std::string parse_socket_path(std::string_view text) {
  if (text.starts_with(tcp_scheme))
    throw BadInput("this is the path of the Unix socket; for the network, use --tcp or `listen.tcp`");
  constexpr std::size_t longest = SocketAddress::max_path_bytes;
  if (text.size() > longest) {
    throw BadInput("a socket's path is at most {} bytes, and this one has {}; choose a shorter one", longest,
                   text.size());
  }
  return parse_path(text);
}

unsigned parse_mode(std::string_view text) {
  std::string_view digits = text;
  if (digits.starts_with("0o")) digits.remove_prefix(2);
  unsigned mode = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), mode, 8);
  if (error != std::errc{} || end != digits.end() || digits.size() < 3 || mode > 0777)
    throw BadInput("{} is not a file mode; write it in octal, like 0660", quote(text));
  return mode;
}

Clock read_clock(const Section& section) {
  section.allow_only({"on_rollback", "max_lead", "max_jump", "max_downtime"});
  Clock clock;
  if (const auto entry = section.find("on_rollback")) clock.on_rollback = entry->choice<OnRollback>();
  if (const auto entry = section.find("max_lead")) clock.max_lead = entry->duration(0ms, 24h);
  if (const auto entry = section.find("max_jump")) clock.max_jump = entry->duration(1s, Millis::max());
  if (const auto entry = section.find("max_downtime"))
    clock.max_downtime = entry->duration(1s, Millis::max());
  return clock;
}

// Gives nothing for "off". Throws BadInput.
std::optional<HostPort> parse_listen_address(std::string_view text) {
  // A tool that rewrites a file as YAML 1.1 turns `off` into `false`.
  if (const std::string word = to_lower(text); word == "off" || word == "false") return std::nullopt;
  const std::size_t scheme_end = text.find("://");
  const bool has_scheme = text.starts_with(tcp_scheme) || text.starts_with("http://");
  std::optional<HostPort> address = HostPort::read(has_scheme ? text.substr(scheme_end + 3) : text);
  if (address && address->host == "localhost") address->host = "127.0.0.1";
  if (address && address->is_ip_address()) return address;
  throw BadInput(
      "{} is not an IP address with a port; write 127.0.0.1:PORT for this host alone, 0.0.0.0:PORT or "
      "\"[::]:PORT\" for the network, or off",
      quote(text));
}

Listen read_listen(const Section& section) {
  Listen listen{.password = read_password_source(section)};
  section.allow_only({"tcp", "http", "password_file", "password_credential", "public_metrics"});
  if (const auto entry = section.find("tcp")) listen.tcp = entry->parse(parse_listen_address);
  if (const auto entry = section.find("http")) listen.http = entry->parse(parse_listen_address);
  if (const auto entry = section.find("public_metrics")) listen.public_metrics = entry->flag();
  return listen;
}

Log read_log(const Section& section) {
  section.allow_only({"level", "format"});
  Log log;
  if (const auto entry = section.find("level")) log.level = entry->choice<LogLevel>();
  if (const auto entry = section.find("format")) log.format = entry->choice<LogFormat>();
  return log;
}

template <typename Parser>
auto parse_override(const Override& setting, Parser parser) {
  try {
    return parser(setting.text);
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", setting.origin, error.what());
  }
}

// For --dev: keeps the generators, and drops all that ties the config to a real host or fleet. It must not
// use the config's socket, ports or state, or the host's apps could take its IDs for real ones.
void adapt_for_development(Config& config) {
  config.development = true;
  config.state = State::ephemeral;
  config.socket.clear();
  config.socket_group.clear();
  config.listen = {HostPort{"127.0.0.1", 7390}, HostPort{"127.0.0.1", 7391}};
  config.node.pool.reset();
  config.stores.clear();
  for (Generator& generator : config.generators) {
    generator.store.clear();
    generator.key_format = {};
    generator.segment.reset();
    generator.create_keys = false;
    generator.host_scope = true;
  }
}

void apply(const Overrides& overrides, Config& config) {
  if (overrides.development) adapt_for_development(config);
  if (overrides.development && overrides.state_dir) config.state = State::durable;
  if (overrides.tcp) config.listen.tcp = parse_override(*overrides.tcp, parse_listen_address);
  if (overrides.http) config.listen.http = parse_override(*overrides.http, parse_listen_address);
  if (overrides.socket) config.socket = parse_override(*overrides.socket, parse_socket_path);
  if (overrides.state_dir) config.state_dir = parse_override(*overrides.state_dir, parse_path);
  if (overrides.node) {
    const auto parse_node = [](std::string_view text) { return parse_number(text, 0, max_id); };
    config.node = {parse_override(*overrides.node, parse_node), overrides.node->origin};
  }
}

}  // namespace

void check_needs_no_state(const Config& config) {
  if (config.node.number) {
    throw BadInput(
        "{}: with `state: ephemeral`, a fixed node number would repeat IDs after a restart or in a second "
        "copy; claim one with `node: {{store: NAME}}`, or keep the state",
        config.node.origin);
  }
  for (const Generator& generator : config.generators) {
    if (!generator.has_local_counter()) continue;
    throw BadInput(
        "{}: with `state: ephemeral`, {} would count from the start after each restart; give it a `store`, "
        "or keep the state",
        generator.origin, quote(generator.name));
  }
}

Config parse_files(const std::vector<File>& files, const Overrides& overrides) {
  const Documents root{files};
  root.allow_only({"socket", "socket_mode", "socket_group", "state_dir", "max_connections",
                   "max_connections_per_user", "node", "clock", "generators", "stores", "retired", "listen",
                   "state", "log", "scope"});

  Config config{.file = files.front().name, .drop_ins = texts_of(std::span{files}.subspan(1), &File::name)};
  if (const auto entry = root.find("socket")) config.socket = entry->parse(parse_socket_path);
  if (const auto entry = root.find("socket_mode")) config.socket_mode = entry->parse(parse_mode);
  if (const auto entry = root.find("socket_group")) config.socket_group = entry->line_of_text();
  if (const auto entry = root.find_map("listen")) config.listen = read_listen(*entry);
  if (const auto entry = root.find_map("log")) config.log = read_log(*entry);
  if (const auto entry = root.find("state")) config.state = entry->choice<State>();
  if (const auto entry = root.find("state_dir")) {
    if (config.state == State::ephemeral)
      entry->refuse("`state: ephemeral` keeps nothing; remove one of the two");
    config.state_dir = entry->parse(parse_path);
  }
  if (const auto entry = root.find("max_connections"))
    config.max_connections = entry->number(1, most_connections);
  if (const auto entry = root.find("max_connections_per_user"))
    config.max_connections_per_user = entry->number(1, most_connections);
  if (const auto entry = root.find_map("clock")) config.clock = read_clock(*entry);
  if (const auto entry = root.find_map("stores")) config.stores = read_stores(*entry);
  config.generators = read_generators(root, config.stores, config.state);
  if (const auto entry = root.find("scope")) {
    config.host_scope = entry->choice({"host"}) == 0;
    for (Generator& generator : config.generators) generator.host_scope = generator.has_local_counter();
  }
  config.retired = read_retired(root, config.generators);
  if (const auto entry = root.find("node")) config.node = read_node(*entry, config);
  apply(overrides, config);
  check_node_fits(config);
  if (config.state == State::ephemeral && !config.development) check_needs_no_state(config);
  return config;
}

Config parse_config(std::string_view bytes, const std::string& file, const Overrides& overrides) {
  return parse_files({{file, std::string{bytes}}}, overrides);
}

Config load_config(const std::optional<std::string>& file, const Overrides& overrides) {
  if (!file && overrides.development) return parse_config("", "", overrides);
  return parse_files(read_files(file), overrides);
}

}  // namespace idmint::config
