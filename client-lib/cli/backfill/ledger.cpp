#include "client-lib/cli/backfill/ledger.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/wire/address.hpp"
#include "protocol/wire/admin.hpp"

namespace idmint::cli {
namespace {

// Each daemon's address has a file of its own, as each daemon has its own record. Empty if the user has no
// home.
std::filesystem::path ledger_file(std::string address) {
  std::ranges::replace(address, '/', '_');
  const std::filesystem::path name = std::filesystem::path{"idmint"} / ("backfills" + address);
  if (const char* folder = std::getenv("XDG_STATE_HOME"); folder != nullptr && *folder != '\0')
    return folder / name;
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0')
    return std::filesystem::path{home} / ".local/state" / name;
  return {};
}

BackfillRuns runs_in(const std::filesystem::path& path) try {
  std::ifstream file{path};
  return parse_runs(std::string{std::istreambuf_iterator<char>{file}, {}});
} catch (const BadInput& error) {
  throw BadInput("{}: {}", quote(path.string()), error.what());
}

// A daemon that is stopped leaves its socket or its lock file behind, and may know of earlier runs.
bool has_daemon(const std::string& address) {
  const auto is_absent = [](const std::string& path) {
    return ::access(path.c_str(), F_OK) != 0 && errno == ENOENT;
  };
  return address.starts_with(tcp_scheme) || !is_absent(address) || !is_absent(address + ".lock");
}

// Node numbers keep IDs apart only within one layout.
void note_other_layout(const Json& status, const Layout& layout) {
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

Ledger::Ledger(Target target, const Layout& layout, std::uint64_t node)
    : target_(std::move(target)),
      node_(node),
      file_(ledger_file(target_.socket)),
      in_file_(runs_of_node(runs_in(file_), node)),
      earlier_(in_file_) {
  if (has_daemon(target_.socket)) {
    const Json status = ask_daemon(target_, Op::status);
    note_other_layout(status, layout);
    daemon_records_ = !status.at("state_dir").is_null() || !status.at("node_store").is_null();
  }
  if (daemon_records_) {
    const Json reply = ask_daemon(target_, Op::set_aside, {{admin_key::node, std::to_string(node)}});
    earlier_.merge(parse_runs(reply.at(admin_key::message).get<std::string>()));
    return;
  }
  if (file_.empty())
    throw BadInput("no daemon can record the node number; start one, or set HOME or XDG_STATE_HOME");
  complain(
      fmt::format("could not check that node {} is unused, as no daemon with a lasting state is at {}. The "
                  "run is recorded in {} alone, so make sure that no host has the number",
                  node, quote(target_.socket), quote(file_.string())));
}

void Ledger::record(const BackfillRun& run, const BackfillRuns& extended) const {
  if (daemon_records_) {
    BackfillRuns before_daemon = in_file_;
    add_run(before_daemon, run, extended);
    ask_daemon(target_, Op::set_aside,
               {{admin_key::node, std::to_string(node_)},
                {admin_key::run, format_runs({run})},
                {admin_key::extended, format_runs(extended)}});
    return;
  }

  // The file only grows, so no crash can lose an earlier run. A later run extends those that this one does.
  std::filesystem::create_directories(file_.parent_path());
  const Descriptor file{::open(file_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
  const auto check = [this](bool succeeded) {
    if (!succeeded)
      throw std::system_error{errno, std::generic_category(), "cannot write " + quote(file_.string())};
  };
  check(file && ::flock(file.get(), LOCK_EX) == 0);
  BackfillRuns runs = runs_of_node(runs_in(file_), node_);
  const std::string line = runs.contains(run) ? "" : format_runs({run});
  add_run(runs, run, extended);
  check(::write(file.get(), line.data(), line.size()) == std::ssize(line) && ::fsync(file.get()) == 0);
}

}  // namespace idmint::cli
