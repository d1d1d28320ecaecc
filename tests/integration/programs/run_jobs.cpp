// run_jobs CONFIG: gives the config's first store one job for each line of JSON, and prints each result as
// one.
//
// A job is "probe", "nodes", a raise such as {"raise": "a", "above": 5}, the claim of a new node number such
// as
// {"claim": 3}, or a list of adds such as [{"key": "a", "amount": 5, "create": true}]. An add's result is
// [first, end], "missing", "locked" or {"refused": ...}. A job that fails gives {"fault": ..., "retry": ...}.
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
  if (line.contains("raise")) return core::RaiseCounter{line.at("raise"), line.at("above"), true};
  if (line.contains("claim")) return core::Swap{.record = {.node = line.at("claim"), .token = "token"}};
  core::AddMany job;
  for (const Json& add : line) {
    job.adds.push_back({.key = add.at("key"),
                        .amount = add.at("amount"),
                        .create = add.value("create", false),
                        .create_above = add.value("create_above", std::uint64_t{0})});
  }
  return job;
}

Json json_of(const core::AddResult& result) {
  return std::visit(
      Overloaded{[](const core::Segment& taken) { return Json::array({taken.first, taken.end}); },
                 [](const core::Missing&) { return Json("missing"); },
                 [](const core::Locked&) { return Json("locked"); },
                 [](const core::StoreError& error) { return Json{{"refused", error.what()}}; }},
      result);
}

Json json_of(const core::JobResult& result) {
  if (const auto* healthy = std::get_if<core::Healthy>(&result)) return {{"risk", healthy->risk}};
  if (const auto* error = std::get_if<core::StoreError>(&result)) {
    if (error->kind == core::StoreError::Kind::refused) return {{"refused", error->what()}};
    constexpr std::array paces{"soon", "rarely", "ever_more_rarely"};
    return {{"fault", error->what()}, {"retry", paces.at(static_cast<std::size_t>(error->retry))}};
  }
  if (const auto* raised = std::get_if<core::Segment>(&result)) return json_of(core::AddResult{*raised});
  Json results = Json::array();
  if (const auto* nodes = std::get_if<core::Nodes>(&result)) {
    for (const core::NodeRecord& record : *nodes) results.push_back(record.node);
    return results;
  }
  for (const core::AddResult& one : std::get<core::Added>(result)) results.push_back(json_of(one));
  return results;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: run_jobs CONFIG");
  std::signal(SIGPIPE, SIG_IGN);
  const auto store = stores::make_store(config::load_config(argv[1], {}).stores.at(0));
  for (std::string line; std::getline(std::cin, line);)
    std::cout << json_of(store->run(job_in(Json::parse(line)))) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
