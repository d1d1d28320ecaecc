#include <set>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/input/highest_ids.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "client-lib/cli/terminal/progress_bar.hpp"
#include "protocol/wire/admin.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

bool is_short_text(std::string_view text) {
  return !text.empty() && text.size() <= max_name_bytes && is_printable(text);
}

Json request_about(const std::string& store) {
  if (!is_short_text(store))
    throw BadInput("{} is not the name of a store; `idmint status` lists them", quote(store));
  return {{admin_key::store, store}};
}

Json with_how(Json request, const char* how) {
  request[admin_key::how] = how;
  return request;
}

void check_flags(const std::string& store, const RecoverFlags& flags) {
  const int answers = (flags.highest ? 1 : 0) + (flags.skip ? 1 : 0) + (flags.no_loss ? 1 : 0);
  if (answers != (flags.incident ? 1 : 0)) {
    throw BadInput(
        "give --incident CODE with one of --highest FILE, --skip N and --no-loss; `idmint store recover {}` "
        "shows the code, and helps you choose",
        store);
  }
  if (flags.incident && !is_short_text(*flags.incident)) {
    throw BadInput("--incident: {} is not a code; `idmint store recover {}` shows it", quote(*flags.incident),
                   store);
  }
}

StoredGenerators stored_generators(const Json& status, const std::string& store) {
  StoredGenerators generators;
  for (const Json& generator : status.at("generators")) {
    if (generator.value("store", Json{}) != store || generator.at("type") == "daily") continue;
    auto& format = generators[generator.at("name").get<std::string>()];
    if (!generator.contains("format")) continue;
    // The texts read the same under any reset. Only a fiscal year depends on the day that it starts.
    const std::string text = generator.at("format");
    format.emplace(text);
    if (format->has_fiscal_year())
      format.emplace(text, std::nullopt, parse_year_start(generator.at("year_starts").get<std::string>()));
  }
  return generators;
}

// Moves as many rows into the request as its size allows.
Json fill(Json request, std::span<const HighestId>& rows) {
  constexpr std::size_t room_for_timeout = 40;
  request[admin_key::highest] = Json::array();
  std::size_t bytes = request.dump().size() + room_for_timeout;
  if (bytes > max_request_body_bytes)
    throw BadInput("the names of the store's generators are too many for one request; use --skip instead");
  for (; !rows.empty(); rows = rows.subspan(1)) {
    Json pair = Json::array({rows.front().name, rows.front().id});
    bytes += pair.dump().size() + 1;
    if (bytes > max_request_body_bytes) break;
    request[admin_key::highest].push_back(std::move(pair));
  }
  return request;
}

// Only the last request ends the roll call, so an interrupted list can be sent again.
Json send_highest(const Target& target, const Json& request, std::span<const HighestId> rows) {
  std::set<std::string> generators;
  for (const HighestId& row : rows) generators.emplace(split_name(row.name).generator);
  Json last = with_how(request, recover_how::highest_last);
  last[admin_key::generators] = generators;

  const std::size_t total = rows.size();
  last = fill(std::move(last), rows);
  for (ProgressBar progress{total, "counters"}; !rows.empty(); progress.show(total - rows.size()))
    tell_daemon(target, Op::store_recover, fill(with_how(request, recover_how::highest_part), rows));
  return tell_daemon(target, Op::store_recover, last);
}

Json recover(const Target& target, const std::string& store, const RecoverFlags& flags) {
  Json request = request_about(store);
  check_flags(store, flags);
  const Json question = with_how(request, recover_how::explain);
  if (!flags.incident) return ask_daemon(target, Op::store_recover, question);

  request[admin_key::incident] = *flags.incident;
  if (flags.highest) {
    ask_daemon(target, Op::store_recover, question);  // so that a wrong store is not blamed on the file
    const StoredGenerators generators = stored_generators(ask_daemon(target, Op::status), store);
    return send_highest(target, request, read_highest_ids(*flags.highest, generators));
  }
  if (flags.skip) {
    const auto parse_skip = [](std::string_view text) { return parse_number(text, 1, max_id); };
    request[admin_key::skip] = std::to_string(read_flag("--skip", *flags.skip, parse_skip));
  }
  return tell_daemon(target, Op::store_recover,
                     with_how(request, flags.skip ? recover_how::skip : recover_how::no_loss));
}

std::string signed_text(const Json& has_signed) {
  if (has_signed.is_null()) return "-";
  return has_signed == true ? "yes" : "no";
}

}  // namespace

int store_init(const Target& target, const std::string& store, bool is_sole_writer) {
  Json request = request_about(store);
  request[admin_key::sole_writer] = is_sole_writer;
  print(message_of(tell_daemon(target, Op::store_init, request)));
  return 0;
}

int store_hosts(const Target& target, const std::string& store, bool json) {
  const Json hosts = ask_daemon(target, Op::store_hosts, request_about(store));
  if (json) {
    print(hosts.dump() + '\n');
    return 0;
  }
  Table table{{"HOST", "VERSION", "NODE", "HEARD", "SIGNED", ""}};
  for (const Json& host : hosts) {
    table.push_back({host.at("host"), host.at("version"),
                     host.at("node").is_null() ? "-" : host.at("node").dump(),
                     format_roughly(Millis{host.at("heard_ago_ms").get<std::int64_t>()}) + " ago",
                     signed_text(host.at("signed")), host.at("this_host") ? "this host" : ""});
  }
  print(format_table(table));
  return 0;
}

int store_recover(const Target& target, const std::string& store, const RecoverFlags& flags) {
  print(message_of(recover(target, store, flags)));
  return 0;
}

}  // namespace idmint::cli
