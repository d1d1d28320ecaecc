#include "daemon/server/admin/status.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <sstream>

#include <nlohmann/json.hpp>

#include "daemon/core/nodes/node_history.hpp"
#include "daemon/core/nodes/set_aside.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/admin.hpp"

namespace idmint::server {
namespace {

using Json = nlohmann::ordered_json;

Json value_of(std::uint64_t number) { return number; }
Json value_of(Millis duration) { return duration.count(); }
Json value_of(UnixMs time) { return format_time(time); }

template <typename Value>
Json value_of(const std::optional<Value>& value) {
  return value ? value_of(*value) : Json{};
}

Json text_or_null(const std::string& text) { return text.empty() ? Json{} : Json(text); }

template <typename Items, typename ToJson>
Json list_of(const Items& items, ToJson to_json) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(to_json(item));
  return list;
}

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json finding_json(const core::Finding& finding) {
  Json json{{"code", finding.code}, {"message", finding.message}, {"cure", finding.fix}};
  if (!finding.incident.empty()) json["incident"] = finding.incident;
  return json;
}

Json health_json(const core::HealthReport& health) {
  return {{"state", health.up ? "up" : "down"},
          {"error", text_or_null(health.error)},
          {"calls", health.calls},
          {"failures", health.failures},
          {"last_ago_ms", value_of(health.last_ago)}};
}

Json steps_json(core::ClockSteps steps) { return {{"forward", steps.forward}, {"back", steps.back}}; }

Json histogram_json(const runtime::Histogram& histogram) {
  const auto in_ms = [](auto duration) {
    return std::chrono::duration<double, std::milli>{duration}.count();
  };
  return {{"bounds_ms", list_of(runtime::Histogram::bounds, in_ms)},
          {"counts", histogram.counts},
          {"sum_ms", in_ms(histogram.sum)}};
}

// A code is there before its first request, so that Prometheus can see the rise from 0.
Json requests_json(const RequestCounts::ByCode& counts) {
  Json json;
  for (std::size_t number = 0; number < counts.size(); ++number) {
    const auto code = static_cast<Code>(number);
    const bool is_expected =
        code <= Code::text_only && code != Code::not_admin && code != Code::made_by_client;
    if (is_expected || counts.at(number) > 0) json[std::string{name_of(code)}] = counts.at(number);
  }
  return json;
}

Json generator_json(const core::GeneratorReport& generator, const RequestCounts& requests) {
  const config::Generator& config = generator.config;
  Json json{{"name", config.name},
            {"type", name_of(config.type)},
            {"issued", generator.issued},
            {"requests", requests_json(requests.of(config.name))},
            {"prefetch_ms", config.prefetch.count()},
            {"scope", generator.unique_by.empty() ? "host" : "fleet"},
            {"scope_verified", generator.is_scope_verified},
            {"unique_by", text_or_null(generator.unique_by)},
            {"runs_out", value_of(generator.runs_out)},
            {"floor", generator.floor ? Json(config.show(*generator.floor)) : Json{}},
            {"text", config.text ? Json(config.text->name()) : Json{}},
            {"prefix", text_or_null(config.text ? config.text->prefix : "")}};
  if (config.traits().is_serial()) {
    json["format"] = config.serial().text();
    json["reset"] = config.serial().reset();
    json["year_starts"] = format_year_start(config.serial().year_starts());
    json["zone"] = config.zone.name();
  }
  if (config.traits().has_timestamp() && config.traits().form == Form::integer) {
    json["layout"] = config.layout.name();
    json["epoch_ms"] = (config.layout.epoch() + config.utc_offset).time_since_epoch().count();
    json["tick_ms"] = config.layout.tick().count();
  }
  if (config.traits().is_daily()) json["utc_offset"] = format_utc_offset(config.utc_offset);
  if (const auto& counters = generator.counters) {
    json["store"] = text_or_null(config.store);
    json["key_format"] = text_or_null(config.key_format.text);
    json["store_keys"] = list_of(counters->store_keys, [](const auto& entry) -> Json {
      return {{"name", entry.first}, {"store_key", entry.second}};
    });
    const auto own = counters->positions.find(config.name);
    json["position"] = own != counters->positions.end() ? Json(std::to_string(own->second)) : Json{};
    json["key_positions"] = Json::array();
    for (const auto& [name, position] : counters->positions) {
      if (name != config.name)
        json["key_positions"].push_back({{"name", name}, {"position", std::to_string(position)}});
    }
    json["keys"] = counters->keys;
    json["max_keys"] = config.max_keys;
    json["left"] = std::to_string(counters->left);  // too large for a JavaScript number
    json["used"] = counters->used;
    json["reserve"] = value_of(counters->reserve);
    json["reserve_lasts_ms"] = value_of(counters->reserve_lasts);
  }
  return json;
}

Json fleet_json(const core::FleetReport& fleet) {
  return {{"set_up", fleet.is_set_up},        {"hosts", fleet.hosts},     {"roll_call", fleet.in_roll_call},
          {"needs_admin", fleet.needs_admin}, {"missing", fleet.missing}, {"roll_calls", fleet.roll_calls}};
}

Json store_json(const core::StoreReport& store, const runtime::StoreLatency& latencies) {
  Json json{{"name", store.config.name}, {"type", store.config.type()}, {"address", store.config.address()}};
  json.update(health_json(store.health));
  const auto latency = latencies.find(store.config.name);
  json["latency"] = histogram_json(latency != latencies.end() ? latency->second : runtime::Histogram{});
  json["fleet"] = store.fleet ? fleet_json(*store.fleet) : Json{};
  return json;
}

Json process_json(const Clients::Process* process) {
  const std::optional<UnixProcess>& local = process->peer.process;
  return {{"pid", local ? Json(local->pid) : Json{}},
          {"uid", local ? Json(local->uid) : Json{}},
          {"address", text_or_null(process->peer.address)},
          {"command", text_or_null(process->command)},
          {"connections", process->connections},
          {"requests", process->requests},
          {"issued", process->ids()}};
}

Json loan_json(const core::LoanReport& loan) {
  return {{"name", loan.name},
          {"holder", loan.holder},
          {"open", loan.is_open},
          {"borrowers", loan.borrowers},
          {"keys", loan.keys},
          {"issued", loan.taken},
          {"busiest", list_of(loan.busiest, [](const core::LoanReport::Borrower& borrower) -> Json {
             return {{"user", borrower.asker.user},
                     {"process", borrower.asker.process},
                     {"generator", borrower.generator},
                     {"issued", borrower.taken}};
           })}};
}

Json endpoint_json(const Endpoint& endpoint) {
  return {{"type", name_of(endpoint.via)}, {"address", endpoint.address}};
}

Json event_json(const runtime::PastNotice& event) {
  constexpr std::array levels{"info", "warning", "error"};
  return {{"time", format_time(event.time)},
          {"level", levels.at(static_cast<std::size_t>(event.notice.severity))},
          {"message", event.notice.text}};
}

Json tenure_json(const core::Tenure& tenure) {
  return {{"host", tenure.host}, {"from", format_time(tenure.from)}, {"until", format_time(tenure.until)}};
}

// Lines of "generator=layout".
std::map<std::string, std::string> layouts_by_name(const std::string& text) {
  std::map<std::string, std::string> layouts;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) layouts[line.substr(0, line.rfind('='))] = line;
  return layouts;
}

// Hosts may have different generators. Those of one name must agree, and if none is shared, nothing does.
bool layouts_differ(const std::string& ours, const std::string& theirs) {
  const auto own = layouts_by_name(ours);
  bool any_shared = false;
  for (const auto& [name, layout] : layouts_by_name(theirs)) {
    const auto same_name = own.find(name);
    if (same_name == own.end()) continue;
    if (same_name->second != layout) return true;
    any_shared = true;
  }
  return !any_shared && ours != theirs;
}

}  // namespace

std::string status_json(const core::Report& report, const runtime::Driver& driver,
                        const config::Config& config, const std::vector<Endpoint>& endpoints,
                        const Clients& clients, const RequestCounts& requests) {
  constexpr std::size_t busiest_shown = 20;
  Json disk = health_json(report.disk);
  disk["last_took_ms"] = std::chrono::duration<double, std::milli>{driver.last_save_took()}.count();
  const auto& pool = config.node.pool;
  const auto with_requests = [&](const auto& generator) { return generator_json(generator, requests); };
  const auto with_latency = [&](const auto& store) { return store_json(store, driver.store_latency()); };
  return dump({{"state", report.problems.empty() ? "ok" : "degraded"},
               {"problems", list_of(report.problems, finding_json)},
               {"warnings", list_of(report.warnings, finding_json)},
               {"node", value_of(report.node)},
               {"node_source", text_or_null(report.node_origin)},
               {"node_store", pool ? Json(pool->store) : Json{}},
               {"node_pool", pool ? Json{{"from", pool->from}, {"to", pool->to}} : Json{}},
               {"nodes_free", value_of(report.nodes_free)},
               {"nodes_used", report.nodes_used},
               {"claim_until", value_of(report.claim_until)},
               {"version", IDMINT_VERSION},
               {"pid", ::getpid()},
               {"config", text_or_null(config.file)},
               {"drop_ins", config.drop_ins},
               {"state_dir", config.state == config::State::durable ? Json(config.state_dir) : Json{}},
               {"listeners", list_of(endpoints, endpoint_json)},
               {"time", format_time(report.now)},
               {"clock", format_time(report.clock)},
               {"clock_steps", steps_json(report.clock_steps)},
               {"uptime_ms", report.uptime.count()},
               {"lead_ms", report.lead.count()},
               {"watermark", format_time(report.watermark)},
               {"saves", disk},
               {"clients",
                {{"connections", clients.connections()},
                 {"limit", clients.limit()},
                 {"most_of_one_user", clients.most_of_one_user()},
                 {"limit_per_user", clients.limit_per_user()},
                 {"busiest", list_of(clients.busiest(busiest_shown), process_json)}}},
               {"other_requests", requests_json(requests.of_no_generator())},
               {"waits", histogram_json(requests.waits())},
               {"generators", list_of(report.generators, with_requests)},
               {"stores", list_of(report.stores, with_latency)},
               {"loans", list_of(report.loans, loan_json)},
               {"events", list_of(driver.notices().recent(), event_json)}});
}

std::string status_line(const core::Report& report, const Clients& clients) {
  if (!report.problems.empty())
    return fmt::format("degraded: {}; see `idmint status`", report.problems.front().message);
  std::uint64_t issued = 0;
  for (const core::GeneratorReport& generator : report.generators) issued += generator.issued;
  return fmt::format("ok: {}{} IDs issued, {} connections",
                     report.node ? fmt::format("node {}, ", *report.node) : "", issued,
                     clients.connections());
}

std::string confirmation_json(const core::Confirmation& done) {
  Json json{{admin_key::message, done.message}};
  if (!done.warnings.empty()) json[admin_key::warnings] = list_of(done.warnings, finding_json);
  return dump(json);
}

std::string nodes_json(const core::NodeList& list) {
  core::Nodes nodes = list.nodes;
  std::ranges::sort(nodes, {}, &core::NodeRecord::node);
  return dump(list_of(nodes, [&list](const core::NodeRecord& record) -> Json {
    return {{"node", record.node},
            {"host", record.owner},
            {"until", format_time(record.until)},
            {"held", record.until > list.now},
            {"layout_differs", !is_set_aside(record) && layouts_differ(list.own_layouts, layouts_in(record))},
            {"layouts", layouts_in(record)},
            {"history", list_of(history_in(record), tenure_json)}};
  }));
}

std::string hosts_json(const core::HostList& list) {
  return dump(list_of(list.hosts, [&list](const core::HostList::Host& host) -> Json {
    return {{"host", host.name},
            {"version", host.version},
            {"node", value_of(host.node)},
            {"heard", format_time(host.heard)},
            {"heard_ago_ms", value_of(std::max(list.now - host.heard, 0ms))},
            {"signed", host.has_signed ? Json(*host.has_signed) : Json{}},
            {"this_host", host.is_this_host}};
  }));
}

}  // namespace idmint::server
