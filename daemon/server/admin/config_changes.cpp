#include "daemon/server/admin/config_changes.hpp"

#include <nlohmann/json.hpp>

#include "config/writer/writer.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

// Its keys are sorted, so the order in which the files name things makes no difference.
using Settings = nlohmann::json;

Settings settings(const config::Config& config) {
  Settings all = config::settings_of(config);
  for (const char* section : {"generators", "stores"}) all.emplace(section, Settings::object());
  return all;
}

std::string show(const Settings& value) {
  if (value.is_null()) return "not set";
  return printable(value.is_string() ? value.get<std::string>()
                                     : value.dump(-1, ' ', false, Settings::error_handler_t::replace));
}

// NOLINTNEXTLINE(misc-no-recursion): settings are at most four deep
void compare(const std::string& path, const Settings& before, const Settings& after,
             std::vector<std::string>& lines) {
  if (before == after) return;
  if (before.is_object() && after.is_object()) {
    const std::string prefix = path.empty() ? "" : path + '.';
    for (const auto& entry : before.items())
      compare(prefix + printable(entry.key()), entry.value(), after.value(entry.key(), Settings{}), lines);
    for (const auto& entry : after.items())
      if (!before.contains(entry.key())) compare(prefix + printable(entry.key()), {}, entry.value(), lines);
  } else if (after.contains("type")) {
    lines.push_back(fmt::format("{}: added ({})", path, show(after.at("type"))));
  } else if (before.contains("type")) {
    lines.push_back(path + ": removed");
  } else {
    lines.push_back(fmt::format("{}: {} -> {}", path, show(before), show(after)));
  }
}

void check_needs_no_new_state(const config::Config& next) {
  if (next.state != config::State::ephemeral || next.development) return;
  for (const config::Generator& generator : next.generators) {
    if (!next.depends_on_state(generator)) continue;
    throw BadInput(
        "{}: {} needs a state on the disk, and this daemon runs with `state: ephemeral`; restart it",
        generator.origin, quote(generator.name));
  }
}

}  // namespace

ConfigChanges compare_configs(const config::Config& running, const config::Config& files) {
  ConfigChanges changes{files};
  config::Config& next = changes.next;
  next.socket = running.socket;
  next.socket_mode = running.socket_mode;
  next.socket_group = running.socket_group;
  next.listen = running.listen;
  next.state = running.state;
  next.state_dir = running.state_dir;
  check_needs_no_new_state(next);

  const Settings reloaded = settings(next);
  compare("", settings(running), reloaded, changes.on_reload);
  compare("", reloaded, settings(files), changes.on_restart);
  return changes;
}

}  // namespace idmint::server
