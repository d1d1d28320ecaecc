#include "protocol/wire/admin.hpp"

#include <unistd.h>

#include <iostream>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/pasted_id.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

bool is_serial(const Target& target, std::string_view name) try {
  const Json status = ask_daemon(target, Op::status);
  return std::ranges::any_of(status.at("generators"), [name](const Json& generator) {
    return generator.at("name") == std::string{split_name(name).generator} &&
           generator.at("type") == "serial";
  });
} catch (const Error&) {
  return false;
}

std::uint64_t read_integer_id(const std::string& text) {
  const std::optional<PastedId> id = read_any_id(text);
  if (id) require_exact(*id, text);
  const auto* number = id ? std::get_if<std::uint64_t>(&id->value) : nullptr;
  if (number == nullptr) throw BadInput("--above needs an integer ID");
  return *number;
}

int command(const Target& target, Op op, const Json& body) {
  print(message_of(tell_daemon(target, op, body)));
  return 0;
}

// An empty name, as an unset variable in a script gives, must not stand for all generators.
Json one_or_all(const Text& name) {
  if (!name) return Json::object();
  require_valid_name(*name);
  return {{admin_key::name, *name}};
}

// The plan, and a line for each of its warnings.
std::string describe_plan(const Json& plan) {
  std::string text = message_of(plan);
  for (const Json& warning : plan.value(admin_key::warnings, Json::array())) {
    text += fmt::format("warning: {}; {}\n", printable(warning.value(admin_key::message, "")),
                        printable(warning.value("cure", "")));
  }
  return text;
}

Json plan_raise(const Target& target, const Json& body) {
  return tell_daemon(target, Op::preview_raise, body, "Nothing was raised");
}

// Anything but a yes is a no, and so is the end of the input.
bool ask_yes_or_no(const std::string& question) {
  // A question that went to a log file would look like a hang.
  const int terminal = ::isatty(STDERR_FILENO) != 0 ? STDERR_FILENO : STDIN_FILENO;
  const std::string prompt = question + " [y/N] ";
  if (::write(terminal, prompt.data(), prompt.size()) < 0) std::cerr << prompt;
  std::string line;
  std::getline(std::cin, line);
  const std::string answer = to_lower(trim(line));
  return answer == "y" || answer == "yes";
}

// A terminal is asked about any warning. Scripts make new keys on purpose, so they are
// stopped only by a huge jump, which is seldom meant and can't be undone.
bool may_raise(const Json& plan) {
  const Json warnings = plan.value(admin_key::warnings, Json::array());
  if (::isatty(STDIN_FILENO) != 0) {
    if (warnings.empty() || ask_yes_or_no(describe_plan(plan) + "Raise it?")) return true;
    complain("nothing was raised; --yes skips the question");
    return false;
  }
  const auto huge =
      std::ranges::find_if(warnings, [](const Json& warning) { return warning.at("code") == "huge_jump"; });
  if (huge == warnings.end()) return true;
  complain(fmt::format("nothing was raised: {}; {}. If the jump is meant, add --yes",
                       huge->value(admin_key::message, ""), huge->value("cure", "")));
  return false;
}

}  // namespace

int raise(const Target& target, const std::string& name, const RaiseFlags& flags) {
  require_valid_name(name);
  Json body{{admin_key::name, name}, {admin_key::text, printable(trim(flags.above))}};
  try {
    body[admin_key::above] = std::to_string(read_integer_id(flags.above));
  } catch (const BadInput&) {
    if (!is_serial(target, name)) throw;  // Only the daemon can read a serial.
  }
  if (flags.dry_run) {
    print(describe_plan(plan_raise(target, body)) + "nothing was raised\n");
    return 0;
  }
  if (!flags.yes && !may_raise(plan_raise(target, body))) return 1;
  return command(target.for_fleet(), Op::raise, body);
}

int pause(const Target& target, const Text& name, bool for_fleet) {
  return command(for_fleet ? target.for_fleet() : target, for_fleet ? Op::pause_fleet : Op::pause,
                 one_or_all(name));
}

int resume(const Target& target, const Text& name, bool for_fleet) {
  return command(for_fleet ? target.for_fleet() : target, for_fleet ? Op::resume_fleet : Op::resume,
                 one_or_all(name));
}

int reload(const Target& target) try {
  print(message_of(tell_daemon(target, Op::reload, Json::object(),
                               "It may still take effect, and the daemon's log will say")));
  return 0;
} catch (const Error& failure) {
  if (failure.code() != static_cast<int>(Code::invalid)) throw;
  complain(failure.what());  // on one line, since it may quote the config
  return 1;
}

int accept_clock(const Target& target) { return command(target, Op::accept_clock, Json::object()); }

int acknowledge(const Target& target) { return command(target, Op::acknowledge, Json::object()); }

int adopt(const Target& target, bool restored) {
  return command(target, Op::adopt, {{admin_key::how, restored ? "restored" : "moved"}});
}

int nodes(const Target& target, bool json) {
  const Json records = ask_daemon(target, Op::nodes);
  if (json) {
    print(records.dump() + '\n');
    return 0;
  }
  Table table{{"NODE", "HOST", "UNTIL", "STATE", ""}};
  for (const Json& record : records) {
    table.push_back({record.at("node").dump(), record.at("host"), record.at("until"),
                     record.at("held") ? "held" : "free",
                     record.at("layout_differs") ? "! its layout or epoch differs from ours" : ""});
  }
  print(format_table(table));
  return 0;
}

}  // namespace idmint::cli
