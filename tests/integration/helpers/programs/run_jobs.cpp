// run_jobs CONFIG: gives the config's first store one job for each line of JSON, and prints each result as
// one.
//
// A job is "probe", "check_in", "make_tables", "nodes", the claim of a new node number such as {"claim": 3},
// or a list of adds such as [{"key": "a", "amount": 5, "create": true}]. An add's result is [first, end],
// "missing", "locked" or {"refused": ...}. A job that fails gives {"fault": ..., "retry": ...}.
//
// A whole exchange is {"job": ..., "swaps": [[name, expected token, token, value]], "reads": [...], "list":
// ..., "may_make_table": ...}, where a swap with two items deletes. It gives {"result": ...}, and with a view
// also "server" and "records". An add's result is then [first, end, before, mark].
#include <array>
#include <csignal>
#include <iostream>

#include <nlohmann/json.hpp>

#include "config/reader/reader.hpp"
#include "daemon/stores/store.hpp"
#include "protocol/base/overloaded.hpp"

namespace {

using Json = nlohmann::json;
using namespace idmint;

core::Job job_in(const Json& line) {
  if (line == "probe") return core::Probe{};
  if (line == "nodes") return core::ListNodes{};
  if (line == "check_in") return core::CheckIn{};
  if (line == "make_tables") return core::MakeTables{};
  if (line.contains("claim")) return core::Swap{.record = {.node = line.at("claim"), .token = "token"}};
  core::AddMany job;
  for (const Json& add : line) {
    job.adds.push_back({.key = add.at("key"),
                        .amount = add.at("amount"),
                        .create = add.value("create", false),
                        .needs_durability = add.value("needs_durability", false),
                        .above = add.value("above", std::uint64_t{0}),
                        .has_mark = add.value("has_mark", false)});
  }
  return job;
}

core::Exchange exchange_in(const Json& line) {
  core::Exchange exchange{.job = job_in(line.at("job")),
                          .reads = line.value("reads", std::vector<std::string>{}),
                          .list_prefix = line.value("list", ""),
                          .may_make_table = line.value("may_make_table", false)};
  for (const Json& swap : line.value("swaps", Json::array())) {
    exchange.swaps.push_back({swap.at(0), swap.at(1)});
    if (swap.size() > 2) exchange.swaps.back().record = {swap.at(2), swap.at(3)};
  }
  return exchange;
}

Json json_of(const core::AddResult& result, bool in_full) {
  return std::visit(Overloaded{[&](const core::Counted& counted) {
                                 const auto [first, end] = counted.segment;
                                 return in_full ? Json::array({first, end, counted.before, counted.mark})
                                                : Json::array({first, end});
                               },
                               [](const core::Missing&) { return Json("missing"); },
                               [](const core::Locked&) { return Json("locked"); },
                               [](const core::StoreError& error) { return Json{{"refused", error.what()}}; }},
                    result);
}

Json json_of(const core::JobResult& result, bool in_full) {
  if (const auto* healthy = std::get_if<core::Healthy>(&result)) return {{"risk", healthy->risk}};
  if (const auto* error = std::get_if<core::StoreError>(&result)) {
    if (error->kind == core::StoreError::Kind::refused) return {{"refused", error->what()}};
    constexpr std::array paces{"soon", "rarely", "ever_more_rarely"};
    return {{"fault", error->what()}, {"retry", paces.at(static_cast<std::size_t>(error->retry))}};
  }
  Json results = Json::array();
  if (const auto* nodes = std::get_if<core::Nodes>(&result)) {
    for (const core::NodeRecord& record : *nodes) results.push_back(record.node);
    return results;
  }
  for (const core::AddResult& one : std::get<core::Added>(result)) results.push_back(json_of(one, in_full));
  return results;
}

Json run(stores::Store& store, const Json& line) {
  if (!line.contains("job")) return json_of(store.run({job_in(line)}).result, false);
  const auto [result, view] = store.run(exchange_in(line));
  Json reply{{"result", json_of(result, true)}};
  if (!view) return reply;
  reply["server"] = {{"identity", view->server.identity + view->server.tables},
                     {"start", view->server.start}};
  if (const auto position = view->server.position) reply["server"]["position"] = *position;
  reply["records"] = Json::object();
  for (const auto& [name, record] : view->records)
    reply["records"][name] = Json::array({record.token, record.value});
  return reply;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: run_jobs CONFIG");
  std::signal(SIGPIPE, SIG_IGN);
  const auto store = stores::make_store(config::load_config(argv[1], {}).stores.at(0));
  for (std::string line; std::getline(std::cin, line);)
    std::cout << run(*store, Json::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
