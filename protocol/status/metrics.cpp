#include "protocol/status/metrics.hpp"

#include <algorithm>
#include <map>

#include "protocol/base/text.hpp"
#include "protocol/base/time.hpp"

namespace idmint {
namespace {

using Json = nlohmann::ordered_json;

// It stands for every name that is not in the config. No generator's name has a colon.
constexpr const char* no_generator = ":other";

// Null if there is none, as for a field that doesn't apply to a generator's type.
const Json& field_of(const Json& object, const char* key) {
  static const Json none;
  return object.contains(key) ? object.at(key) : none;
}

std::string label(std::string_view name, const Json& value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char byte : printable(value.get<std::string>())) {
    if (byte == '\\' || byte == '"') text += '\\';
    text += byte;
  }
  return text + '"';
}

Json seconds(const Json& milliseconds) {
  return milliseconds.is_null() ? Json{} : Json(milliseconds.get<double>() / 1000);
}

Json unix_seconds(const Json& time) {
  if (time.is_null()) return {};
  return seconds(parse_time(time.get<std::string>()).time_since_epoch().count());
}

// The format wants each metric's samples together, under one HELP and TYPE.
class Metrics {
 public:
  // A null value makes no sample.
  void add(std::string_view name, std::string_view help, const Json& value, std::string_view labels = "") {
    if (value.is_null()) return;
    lines_of(name, help, name.ends_with("_total") ? "counter" : "gauge") += sample(name, "", labels, value);
  }

  // Status counts each bucket by itself, and Prometheus wants all that is within the bucket's bound.
  void add_histogram(std::string_view name, std::string_view help, const Json& histogram,
                     std::string_view labels = "") {
    if (histogram.is_null()) return;
    std::string& lines = lines_of(name, help, "histogram");
    const Json& bounds = histogram.at("bounds_ms");
    std::uint64_t count = 0;
    for (std::size_t i = 0; i <= bounds.size(); ++i) {
      count += histogram.at("counts").at(i).get<std::uint64_t>();
      const std::string bound = label("le", i < bounds.size() ? seconds(bounds.at(i)).dump() : "+Inf");
      lines += sample(name, "_bucket", labels.empty() ? bound : fmt::format("{},{}", labels, bound), count);
    }
    lines += sample(name, "_sum", labels, seconds(histogram.at("sum_ms")));
    lines += sample(name, "_count", labels, count);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& [name, lines] : by_name_) all += lines;
    return all;
  }

 private:
  std::string& lines_of(std::string_view name, std::string_view help, std::string_view type) {
    std::string& lines = by_name_[std::string{name}];
    if (lines.empty())
      lines = fmt::format("# HELP idmint_{0} {1}\n# TYPE idmint_{0} {2}\n", name, help, type);
    return lines;
  }

  static std::string sample(std::string_view name, std::string_view suffix, std::string_view labels,
                            const Json& value) {
    return fmt::format("idmint_{}{}{} {}\n", name, suffix,
                       labels.empty() ? "" : fmt::format("{{{}}}", labels), value.dump());
  }

  std::map<std::string, std::string> by_name_;
};

void add_findings(Metrics& metrics, std::string_view name, std::string_view help, const Json& findings) {
  std::map<std::string, int> counts;
  for (const Json& finding : findings) ++counts[finding.at("code")];
  for (const auto& [code, count] : counts) metrics.add(name, help, count, label("code", code));
}

void add_requests(Metrics& metrics, const std::string& generator_label, const Json& by_code) {
  for (const auto& [code, count] : by_code.items()) {
    metrics.add("requests_total", "Requests for IDs, and refusals of logins, connections and bad input.",
                count, fmt::format("{},{}", generator_label, label("code", code)));
  }
}

void add_pool(Metrics& metrics, const Json& status) {
  const Json& pool = field_of(status, "node_pool");
  if (pool.is_null()) return;
  const std::string store = label("store", status.at("node_store"));
  metrics.add("node_pool_size", "Node numbers in the pool.",
              pool.at("to").get<std::uint64_t>() - pool.at("from").get<std::uint64_t>() + 1, store);
  metrics.add("node_pool_free", "Node numbers that no host held when the pool was last read.",
              field_of(status, "nodes_free"), store);
}

// A loan's name may have a key, which clients choose, so these have no labels.
void add_loans(Metrics& metrics, const Json& loans) {
  if (loans.is_null()) return;
  std::uint64_t borrowers = 0;
  for (const Json& loan : loans) borrowers += loan.at("borrowers").get<std::uint64_t>();
  metrics.add("loans", "Cursors that are lent.", loans.size());
  metrics.add("borrowers", "Connections that have borrowed a cursor.", borrowers);
}

void add_host(Metrics& metrics, const Json& status) {
  const Json& saves = status.at("saves");
  const Json& clients = status.at("clients");
  metrics.add("build_info", "The daemon's version.", 1, label("version", status.at("version")));
  metrics.add("degraded", "Whether a generator can't issue, or can't keep a promise.",
              status.at("state") == "ok" ? 0 : 1);
  add_findings(metrics, "problems", "Present problems, by code.", status.at("problems"));
  metrics.add(
      "duplicates_possible", "Whether a fault may have caused duplicates, and no admin has acknowledged it.",
      std::ranges::any_of(status.at("problems"),
                          [](const Json& problem) { return problem.at("code") == "duplicates_possible"; })
          ? 1
          : 0);
  add_findings(metrics, "warnings", "Present warnings, by code.", status.at("warnings"));
  metrics.add("node_number", "This host's node number.", status.at("node"));
  metrics.add("node_claim_end_timestamp_seconds", "When the claim on the node number ends, unless renewed.",
              unix_seconds(status.at("claim_until")));
  metrics.add("uptime_seconds", "Time since the daemon started.", seconds(status.at("uptime_ms")));
  metrics.add("lead_seconds", "How far timestamps are ahead of the clock.", seconds(status.at("lead_ms")));
  metrics.add("saves_total", "Saves of the state.", saves.at("calls"));
  metrics.add("save_failures_total", "Saves that failed.", saves.at("failures"));
  metrics.add("last_save_duration_seconds", "How long the last good save took.",
              seconds(saves.at("last_took_ms")));
  metrics.add("connections", "Open client connections.", clients.at("connections"));
  metrics.add("connections_limit", "The most connections allowed.", clients.at("limit"));
  metrics.add("user_connections", "Open connections of the user or address that has the most.",
              field_of(clients, "most_of_one_user"));
  metrics.add("user_connections_limit", "The most connections allowed to one user or address.",
              field_of(clients, "limit_per_user"));
  for (const auto& [direction, count] : field_of(status, "clock_steps").items())
    metrics.add("clock_steps_total", "Steps of the clock by over a second.", count,
                label("direction", direction));
  add_requests(metrics, label("generator", no_generator), field_of(status, "other_requests"));
  metrics.add_histogram("wait_seconds", "How long requests for IDs waited in the daemon.",
                        field_of(status, "waits"));
}

void add_generator(Metrics& metrics, const Json& generator) {
  const std::string name = label("generator", generator.at("name"));
  const auto field = [&generator](const char* key) -> const Json& { return field_of(generator, key); };
  metrics.add("generator_info", "A generator's type, and where its IDs are unique.", 1,
              fmt::format("{},{},{}", name, label("type", field("type")), label("scope", field("scope"))));
  add_requests(metrics, name, field("requests"));
  if (field("type") == "uuid4") return;  // made by the clients, unseen
  metrics.add("issued_total", "IDs handed to clients.", field("issued"), name);
  metrics.add("runs_out_timestamp_seconds", "When the time field ends.", unix_seconds(field("runs_out")),
              name);
  metrics.add("used_ratio", "The share of its range that the fullest counter has used.", field("used"), name);
  if (const Json& position = field("position"); position.is_string()) {
    metrics.add("position", "The value that the generator's own counter goes on above.",
                to_number(position.get<std::string>()).value_or(0), name);
  }
  if (field("store").is_string()) {
    metrics.add("generator_store_info", "The store that a generator counts in.", 1,
                fmt::format("{},{}", name, label("store", field("store"))));
  }
  metrics.add("keys", "Keys in use.", field("keys"), name);
  metrics.add("keys_limit", "The most keys allowed.", field("max_keys"), name);
  metrics.add("reserve_ids", "IDs reserved from the shared store and not yet issued.", field("reserve"),
              name);
  metrics.add("reserve_seconds", "How long those would last without the store.",
              seconds(field("reserve_lasts_ms")), name);
}

void add_fleet(Metrics& metrics, const Json& fleet, const std::string& store) {
  if (fleet.is_null()) return;
  metrics.add("fleet_hosts", "Hosts that the store lists.", fleet.at("hosts"), store);
  metrics.add("fleet_missing_hosts", "Hosts that have not answered a roll call in time.",
              fleet.at("missing").size(), store);
  metrics.add("fleet_roll_call", "Whether a roll call is on.", fleet.at("roll_call") == true ? 1 : 0, store);
  metrics.add("fleet_needs_admin", "Whether a roll call waits for `idmint store recover`.",
              fleet.at("needs_admin") == true ? 1 : 0, store);
  metrics.add("fleet_roll_calls_total", "Roll calls that this daemon has seen.", fleet.at("roll_calls"),
              store);
}

void add_store(Metrics& metrics, const Json& store) {
  const std::string name = label("store", store.at("name"));
  metrics.add("store_up", "Whether the store's last call was answered.", store.at("state") == "up" ? 1 : 0,
              name);
  metrics.add("store_calls_total", "Calls to the store.", store.at("calls"), name);
  metrics.add("store_failures_total", "Calls that failed.", store.at("failures"), name);
  metrics.add_histogram("store_latency_seconds", "How long calls to the store took, even those that failed.",
                        field_of(store, "latency"), name);
  add_fleet(metrics, field_of(store, "fleet"), name);
}

}  // namespace

std::string status_metrics(const std::optional<Json>& status) {
  Metrics metrics;
  metrics.add("up", "Whether the daemon answered.", status ? 1 : 0);
  if (status) {
    add_host(metrics, *status);
    add_pool(metrics, *status);
    add_loans(metrics, field_of(*status, "loans"));
    for (const Json& generator : status->at("generators")) add_generator(metrics, generator);
    for (const Json& store : status->at("stores")) add_store(metrics, store);
  }
  return metrics.text();
}

}  // namespace idmint
