#include "daemon/server/admin/reloader.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "daemon/runtime/log.hpp"
#include "daemon/runtime/system_clock.hpp"
#include "daemon/server/admin/config_changes.hpp"
#include "protocol/base/text.hpp"

namespace idmint::server {
namespace {

using core::Severity;
using Then = runtime::Driver::Then;

constexpr Millis max_comparison_wait = 200ms;

std::string first_few(const std::vector<std::string>& lines, std::size_t most, std::string_view separator) {
  if (lines.size() <= most) return join(lines, separator);
  const std::vector<std::string> shown{lines.begin(), lines.begin() + static_cast<std::ptrdiff_t>(most)};
  return fmt::format("{}{}and {} more", join(shown, separator), separator, lines.size() - most);
}

std::optional<core::Finding> difference(const ReadConfig& read, const config::Config& running) try {
  ConfigChanges changes = compare_configs(running, read(running).config);
  const char* fix = changes.on_reload.empty()
                        ? "a reload can't change that; run `idmintd --check && systemctl restart idmint`"
                    : changes.on_restart.empty() ? "run `idmint reload`"
                                                 : "run `idmint reload`, which names what needs a restart";
  std::vector<std::string> lines = std::move(changes.on_reload);
  std::ranges::move(changes.on_restart, std::back_inserter(lines));
  if (lines.empty()) return std::nullopt;
  return core::Finding{"config_changed",
                       fmt::format("the config differs from what runs ({})", first_few(lines, 3, ", ")), fix};
} catch (const std::exception& error) {
  return core::Finding{"config_changed",
                       fmt::format("the config differs from what runs, and can't be used: {}", error.what()),
                       "see to that before idmintd next starts, and run `idmint reload`"};
}

}  // namespace

// All that a reload reads from files.
struct Reloader::Prepared {
  Prepared(const config::Config& running, ConfigFiles files)
      : changes(compare_configs(running, files.config)),
        login(Login::from(changes.next)),
        warnings(std::move(files.warnings)) {
    for (const config::Store& store : changes.next.stores) {
      stores.push_back(stores::make_store_without_password(store));
      if (auto fault = stores::password_fault(store)) password_faults[store.name] = *std::move(fault);
    }
  }

  ConfigChanges changes;
  Login login;
  std::vector<core::Finding> warnings;
  std::vector<std::unique_ptr<stores::Store>> stores;
  std::map<std::string, std::string> password_faults;  // by store
};

std::uint64_t Reloader::reload() {
  if (rounds_wanted_ > rounds_ended_) return rounds_wanted_ = rounds_ended_ + 2;
  begin_round();
  return ++rounds_wanted_;
}

void Reloader::begin_round() {
  driver_.run_in_background([this, running = running_]() -> Then {
    try {
      if (!read_)
        throw BadInput("{} is no regular file, and can't be read again; restart idmintd", running->file);
      return [this, prepared = std::make_shared<Prepared>(*running, read_(*running))] {
        replace_engine(prepared);
      };
    } catch (const std::exception& error) {
      return [this, reason = std::string{error.what()}] { refuse(reason); };
    }
  });
}

void Reloader::replace_engine(const std::shared_ptr<Prepared>& prepared) {
  if (stopping_) return;
  // A store that works has its connection, which the reload would close for good.
  if (!prepared->password_faults.empty()) {
    for (const core::StoreReport& store : driver_.report().stores) {
      const auto fault = prepared->password_faults.find(store.config.name);
      if (fault != prepared->password_faults.end() && store.health.error.empty() && store.health.last_ago)
        return refuse(fault->second);
    }
  }
  try {
    driver_.replace_engine({running_, std::make_shared<config::Config>(prepared->changes.next),
                            std::move(prepared->stores), [this, prepared](const core::ReloadCheck& check) {
                              last_reload_refusal_ = on_one_line(check.refusal.value_or(""));
                              check.refusal ? refuse(*check.refusal) : apply(*prepared, check);
                            }});
  } catch (const std::exception& error) {
    refuse(
        fmt::format("no thread can be started for the stores ({}); raise the daemon's limits", error.what()));
  }
}

void Reloader::apply(const Prepared& prepared, const core::ReloadCheck& check) {
  const ConfigChanges& changes = prepared.changes;
  running_ = std::make_shared<config::Config>(changes.next);
  config_changed_.reset();
  runtime::configure_log(running_->log);
  on_applied_(*running_, prepared.login);

  constexpr std::size_t most_lines = 100;
  std::string message = changes.on_reload.empty() ? "reloaded; no running setting has changed"
                                                  : "reloaded, with these changes:\n  " +
                                                        first_few(changes.on_reload, most_lines, "\n  ");
  if (!changes.on_restart.empty())
    message += "\nthese need a restart, and keep their running value:\n  " + join(changes.on_restart, "\n  ");
  driver_.notices().record({Severity::info, on_one_line(message)}, runtime::read_clocks());

  std::vector<core::Finding> warnings = prepared.warnings;
  for (const auto& [store, fault] : prepared.password_faults)
    warnings.push_back({"store_down", fault, "what needs that store is refused until then"});
  warnings.insert(warnings.end(), check.warnings.begin(), check.warnings.end());
  std::vector<std::string> lines;
  for (const core::Finding& warning : warnings) {
    const core::Notice notice = warning.as_config_warning();
    lines.push_back(notice.text);
    driver_.notices().record(notice, runtime::read_clocks());
  }
  if (!lines.empty()) message += "\nwarning: " + first_few(lines, most_lines, "\nwarning: ");
  end_round(true, message);
}

void Reloader::refuse(const std::string& reason) {
  if (stopping_) return;
  const std::string message = "not reloaded, so the running config stays: " + on_one_line(reason);
  driver_.notices().record({Severity::error, message}, runtime::read_clocks());
  end_round(false, message);
}

void Reloader::end_round(bool applied, const std::string& message) {
  if (stopping_) return;
  driver_.step(core::Reloaded{++rounds_ended_, applied, message});
  if (rounds_wanted_ > rounds_ended_) begin_round();
}

void Reloader::compare_files() {
  if (!read_ || comparison_deadline_) return;
  driver_.run_in_background([this, running = running_]() -> Then {
    return [this, running, finding = difference(read_, *running)] {
      comparison_deadline_.reset();
      if (running != running_) return;
      config_changed_ = finding;
      if (!config_changed_) last_reload_refusal_.clear();
      if (!last_reload_refusal_.empty())
        config_changed_->message += ", and the last reload was refused: " + last_reload_refusal_;
    };
  });
  comparison_deadline_ = runtime::boot_time() + max_comparison_wait;
}

core::BootMs Reloader::wake() const {
  return comparison_deadline_ && runtime::boot_time() < *comparison_deadline_ ? *comparison_deadline_
                                                                              : core::never;
}

}  // namespace idmint::server
