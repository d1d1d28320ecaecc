#include "client-lib/cli/backfill/node_check.hpp"

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {
namespace {

[[noreturn]] void refuse(std::uint64_t node, std::string_view cause) {
  throw std::runtime_error(
      fmt::format("node {} {}, so its IDs could repeat others; choose a number that is set aside for this "
                  "backfill, outside the pool and no host's",
                  node, cause));
}

void warn_unchecked(std::uint64_t node, std::string_view cause) {
  complain(
      fmt::format("could not check that node {} is spare, so make sure of it yourself: {}", node, cause));
}

void check_status(const Json& status, std::uint64_t node) {
  if (status.at("node") == node) refuse(node, "is the one that the daemon uses");
  for (const Json& used : status.value("nodes_used", Json::array()))
    if (used == node) refuse(node, "has been used by the daemon");
  const Json pool = status.value("node_pool", Json{});
  if (!pool.is_null() && pool.at("from") <= node && pool.at("to") >= node) {
    refuse(node, fmt::format("is in the pool that hosts claim from ({} to {})", pool.at("from").dump(),
                             pool.at("to").dump()));
  }

  if (!status.contains("nodes_used"))
    warn_unchecked(node, "the daemon is too old to tell its pool and its earlier numbers");
  for (const Json& warning : status.at("warnings"))
    if (warning.at("code") == "development") warn_unchecked(node, "this daemon is one for development");
}

// Node numbers keep IDs apart only within one layout.
void check_layout(const Json& status, const Layout& layout) {
  std::vector<std::string> others;
  for (const Json& generator : status.at("generators")) {
    if (generator.at("type") != "snowflake") continue;
    const Layout theirs{generator.at("layout").get<std::string>(), UnixMs{Millis{generator.at("epoch_ms")}},
                        Millis{generator.at("tick_ms")}};
    if (theirs.same_ids_as(layout)) return;
    others.push_back(generator.at("name"));
  }
  if (others.empty()) return;
  complain(
      fmt::format("no generator of the daemon has this layout and epoch; for IDs that go beside those of {}, "
                  "give --generator",
                  join(others, " or ")));
}

}  // namespace

void check_node_is_spare(const Target& target, const Layout& layout, std::uint64_t node) try {
  const Json status = ask_daemon(target, Op::status);
  check_status(status, node);
  check_layout(status, layout);
  if (status.at("node_store").is_null()) return;
  for (const Json& record : ask_daemon(target, Op::nodes)) {
    if (record.at("node") == node)
      refuse(node,
             fmt::format("has been claimed by the host {}", quote(record.at("host").get<std::string>())));
  }
} catch (const Error& failure) {
  warn_unchecked(node, failure.what());
}

}  // namespace idmint::cli
