#include "daemon/core/config_check/reload_check.hpp"

#include "daemon/core/config_check/config_check.hpp"
#include "daemon/core/config_check/config_warnings.hpp"

namespace idmint::core {
namespace {

// One that left the config at an earlier start is only warned of, and does not stand in the way.
void check_none_dropped(const config::Config& running, const config::Config& next, const Snapshot& state) {
  std::vector<std::string> dropped;
  for (const std::string& name : missing_generators(next, state))
    if (running.has_generator(name)) dropped.push_back(name);
  if (dropped.empty()) return;
  throw BadInput(
      "the new config lacks generators that are in use: {}; add them under `generators:`, which replaces the "
      "default ones, or list them under `retired:` if they are gone on purpose. To rename one, restart "
      "instead, and `idmint status` gives the start_after for its new name",
      join(texts_of(dropped, quote), ", "));
}

// Only a stop asks the old store which numbers other hosts still hold there, and the new pool must keep clear
// of those.
void check_store_of_pool_stays(const std::optional<PoolRecord>& before,
                               const std::optional<PoolRecord>& after, UnixMs now) {
  if (!before || !before->claim || before->claim->until <= now) return;
  if (before->table == after.value().table && before->address == after.value().address) return;
  throw BadInput(
      "a reload can't move the pool of node numbers to another store, since other hosts may still hold those "
      "numbers in the store {}; run `systemctl restart idmint`, which finds that out",
      quote(before->store));
}

}  // namespace

ReloadCheck check_reload(const config::Config& running, const config::Config& next, Snapshot stopped,
                         UnixMs now) {
  try {
    check_none_dropped(running, next, stopped);
    Snapshot start = apply_config(next, stopped, now);
    check_store_of_pool_stays(stopped.host.pool, start.host.pool, now);
    return {std::move(start), std::nullopt, config_warnings(next, stopped, now)};
  } catch (const BadInput& error) {
    // The running config is in the state already, and going back to it must not be able to fail. This is all
    // that apply_config() would change, after `adopt --restored`.
    stopped.host.watermark = std::max(stopped.host.watermark, stopped.host.lost_until);
    return {std::move(stopped), error.what()};
  }
}

}  // namespace idmint::core
