#include "client-lib/cli/status/views.hpp"

#include <map>

#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

constexpr std::size_t events_shown = 5;

std::string text(const Json& value) {
  return value.is_string() ? printable(value.get<std::string>()) : value.dump();
}
std::string roughly(const Json& milliseconds) {
  return format_roughly(Millis{milliseconds.get<std::int64_t>()});
}
std::string count(const Json& number) { return with_commas(number.get<std::uint64_t>()); }

// 9,223,372,036,854,775,807 says less at a glance than 9.2e18.
std::string large(const Json& digits) {
  const std::string exact = digits;
  if (exact.size() <= 12) return with_commas(to_number(exact).value_or(0));
  return fmt::format("{}.{}e{}", exact[0], exact[1], exact.size() - 1);
}

std::string findings(const Json& list, Colour colour, std::string_view label, std::size_t columns) {
  std::string lines;
  for (const Json& finding : list) {
    const std::string message = fmt::format("{} ({})", text(finding.at("message")), text(finding.at("code")));
    lines += fmt::format("{}{}   cure: {}", paint(colour, label), wrap(message, columns, label.size()),
                         wrap(text(finding.at("cure")), columns, label.size()));
    if (finding.contains("incident"))
      lines += fmt::format("         incident {}\n", text(finding.at("incident")));
  }
  return lines;
}

std::string node_line(const Json& status) {
  if (status.at("node").is_null()) return "none";
  const Json& until = status.at("claim_until");
  return fmt::format("{}, from {}{}", text(status.at("node")), text(status.at("node_source")),
                     until.is_null() ? "" : ", claimed until " + text(until));
}

std::string clock_line(const Json& status) {
  std::string line = text(status.at("clock"));
  if (line != text(status.at("time"))) line += ", but the trusted time is " + text(status.at("time"));
  const Json& steps = status.at("clock_steps");
  if (steps.at("forward") > 0 || steps.at("back") > 0)
    line += fmt::format("; steps: {} forward, {} back", count(steps.at("forward")), count(steps.at("back")));
  return line;
}

// Such as "500 unknown_name, 2 busy". It is empty if nothing was refused.
std::string refusals(const Json& status) {
  std::map<std::string, std::uint64_t> by_code;
  const auto add = [&by_code](const Json& requests) {
    for (const auto& [code, number] : requests.items())
      if (code != "ok" && number > 0) by_code[code] += number.get<std::uint64_t>();
  };
  add(status.at("other_requests"));
  for (const Json& generator : status.at("generators")) add(generator.at("requests"));
  return join(texts_of(by_code,
                       [](const auto& entry) {
                         return fmt::format("{} {}", with_commas(entry.second), printable(entry.first));
                       }),
              ", ");
}

std::string room(const Json& generator) {
  std::vector<std::string> parts;
  if (!generator.at("runs_out").is_null())
    parts.push_back("until " + text(generator.at("runs_out")).substr(0, 10));
  if (generator.contains("left")) {
    parts.push_back(large(generator.at("left")) +
                    (generator.at("type") == "daily" ? " left today" : " left"));
    if (generator.at("keys") > 0)
      parts.push_back(
          fmt::format("{} of {} keys", count(generator.at("keys")), count(generator.at("max_keys"))));
  }
  return parts.empty() ? "no end" : join(parts, ", ");
}

std::string unique_across(const Json& generator) {
  const Json& by = generator.at("unique_by");
  if (by.is_null()) return "this host";
  return (generator.at("scope_verified") ? "the fleet, by " : "hosts, if no other has ") + text(by);
}

Table generators_table(const Json& generators) {
  Table table{{"GENERATOR", "TYPE", "ISSUED", "UNIQUE ACROSS", "ROOM", "POSITION"}};
  for (const Json& generator : generators) {
    // Random UUIDs are made by the clients, unseen.
    table.push_back({generator.at("name"), generator.at("type"),
                     generator.at("type") == "uuid4" ? "-" : count(generator.at("issued")),
                     unique_across(generator), room(generator), position_text(generator)});
  }
  return table;
}

// What a store's users could go on with if it stopped now.
std::string reserves(const Json& status, const Json& store) {
  std::vector<std::string> parts;
  if (status.at("node_store") == store.at("name") && !status.at("claim_until").is_null()) {
    parts.push_back("node: " + format_roughly(parse_time(text(status.at("claim_until"))) -
                                              parse_time(text(status.at("time")))));
  }
  for (const Json& generator : status.at("generators")) {
    if (generator.value("store", Json{}) != store.at("name")) continue;
    const Json& lasts = generator.at("reserve_lasts_ms");
    parts.push_back(fmt::format("{}: {} IDs{}", text(generator.at("name")), count(generator.at("reserve")),
                                lasts.is_null() ? "" : fmt::format(" ({})", roughly(lasts))));
  }
  return join(parts, ", ");
}

std::string fleet_text(const Json& fleet) {
  if (fleet.is_null()) return "-";
  std::string cell = count(fleet.at("hosts")) + (fleet.at("hosts") == 1 ? " host" : " hosts");
  if (const Json& missing = fleet.at("missing"); !missing.empty())
    cell += fmt::format(", {} missing", with_commas(missing.size()));
  if (fleet.at("needs_admin") == true) return cell + ", needs an admin";
  return fleet.at("roll_call") == true ? cell + ", in a roll call" : cell;
}

Table stores_table(const Json& status) {
  Table table{{"STORE", "TYPE", "STATE", "CALLS", "FAILED", "FLEET", "RESERVE"}};
  for (const Json& store : status.at("stores")) {
    table.push_back({store.at("name"), store.at("type"), store.at("state"), count(store.at("calls")),
                     count(store.at("failures")), fleet_text(store.value("fleet", Json{})),
                     reserves(status, store)});
  }
  return table;
}

Table store_keys_table(const Json& generators) {
  Table table{{"COUNTER", "STORE", "STORE KEY"}};
  for (const Json& generator : generators) {
    for (const Json& counter : generator.value("store_keys", Json::array()))
      table.push_back({counter.at("name"), generator.at("store"), counter.at("store_key")});
  }
  return table;
}

Table key_positions_table(const Json& generators) {
  Table table{{"KEY", "POSITION"}};
  for (const Json& generator : generators) {
    for (const Json& counter : generator.value("key_positions", Json::array()))
      table.push_back({counter.at("name"), position_text(counter)});
  }
  return table;
}

Table borrowers_table(const Json& loans) {
  Table table{{"LENT CURSOR", "TO", "BORROWER", "ISSUED"}};
  for (const Json& loan : loans) {
    for (const Json& borrower : loan.at("busiest")) {
      table.push_back(
          {loan.at("name"), borrower.at("user"), borrower.at("process"), count(borrower.at("issued"))});
    }
    if (const auto more = loan.at("borrowers").get<std::uint64_t>() - loan.at("busiest").size(); more > 0)
      table.push_back(
          {loan.at("name"), loan.at("holder"), fmt::format("and {} more", with_commas(more)), ""});
  }
  return table;
}

Table events_table(const Json& events) {
  Table table{{"RECENTLY", ""}};
  for (std::size_t i = events.size() - std::min(events.size(), events_shown); i < events.size(); ++i)
    table.push_back({events[i].at("time"), events[i].at("message")});
  return table;
}

}  // namespace

// It has no commas, since an admin compares it with IDs and pastes it into `raise`.
std::string position_text(const Json& counter) {
  if (!counter.contains("position")) return "-";
  return counter.at("position").is_null() ? "unknown" : text(counter.at("position"));
}

std::string status_summary(const Json& status, std::size_t columns) {
  const bool ok = status.at("state") == "ok";
  std::string out = fmt::format(
      "{}  (idmintd {}, pid {}, up {})\n", paint(ok ? Colour::green : Colour::red, text(status.at("state"))),
      text(status.at("version")), text(status.at("pid")), roughly(status.at("uptime_ms")));
  out += findings(status.at("problems"), Colour::red, "problem: ", columns);
  out += findings(status.at("warnings"), Colour::yellow, "warning: ", columns);

  const Json& saves = status.at("saves");
  const Json& clients = status.at("clients");
  out += fmt::format(
      "\nnode       {}\nclock      {}\nlead       {} ahead of the clock\nlast save  {} ago, took {:.1f} ms\n"
      "clients    {} connected, of at most {}\n",
      node_line(status), clock_line(status), roughly(status.at("lead_ms")), roughly(saves.at("last_ago_ms")),
      saves.at("last_took_ms").get<double>(), count(clients.at("connections")), count(clients.at("limit")));
  if (const std::string refused = refusals(status); !refused.empty())
    out += fmt::format("refused    {}\n", refused);
  if (const Json& free = status.at("nodes_free"); !free.is_null()) {
    out += fmt::format("pool       {} free, of nodes {} to {}\n", count(free),
                       text(status.at("node_pool").at("from")), text(status.at("node_pool").at("to")));
  }
  for (const Json& listener : status.at("listeners"))
    if (listener.at("type") != "socket") out += fmt::format("listens    {}\n", text(listener.at("address")));
  if (status.at("state_dir").is_null()) out += "state      in memory only\n";
  return out;
}

std::string status_stores_and_events(const Json& status) {
  std::string out;
  if (!status.at("stores").empty()) out += '\n' + format_table(stores_table(status));
  if (!status.at("events").empty()) out += '\n' + format_table(events_table(status.at("events")));
  return out;
}

std::string status_text(const Json& status) {
  constexpr std::size_t unwrapped = SIZE_MAX;  // so that grep finds a whole message
  const Json& generators = status.at("generators");
  std::string out = status_summary(status, unwrapped) + '\n' + format_table(generators_table(generators));
  for (const Table& table :
       {key_positions_table(generators), store_keys_table(generators), borrowers_table(status.at("loans"))})
    if (table.size() > 1) out += '\n' + format_table(table);
  return out + status_stores_and_events(status);
}

}  // namespace idmint::cli
