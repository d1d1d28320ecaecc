#include "client-lib/cli/status/views.hpp"

#include <pwd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "client-lib/cli/terminal/output.hpp"
#include "client-lib/cli/terminal/screen.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {
namespace {

constexpr std::size_t rates_kept = 60;
constexpr std::size_t clients_shown = 8;

using Rates = std::deque<std::uint64_t>;  // IDs a second, oldest first

// The newest rate is at the right. The lowest bar means none at all, and the highest is the peak in view.
std::string sparkline(const Rates& rates, std::size_t width) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const Rates shown(rates.end() - static_cast<std::ptrdiff_t>(std::min(rates.size(), width)), rates.end());
  std::string line(width - shown.size(), ' ');
  if (shown.empty()) return line;
  const std::uint64_t peak = std::max<std::uint64_t>(std::ranges::max(shown), 1);
  for (const std::uint64_t rate : shown) line += bars.at((rate * (bars.size() - 1) + peak - 1) / peak);
  return line;
}

std::string user_name(uid_t uid) {
  const passwd* user = ::getpwuid(uid);
  return user != nullptr ? user->pw_name : std::to_string(uid);
}

// Turns the daemon's running totals into rates.
class Activity {
 public:
  void observe(Json status) {
    // A new daemon counts from 0 again.
    const bool same_run = !latest_.is_null() && latest_.at("pid") == status.at("pid") &&
                          latest_.at("uptime_ms") < status.at("uptime_ms");
    earlier_ = same_run ? std::move(latest_) : Json{};
    latest_ = std::move(status);
    for (const Json& generator : latest_.at("generators")) {
      Rates& rates = history_[generator.at("name")];
      if (const auto rate = rate_of(generator, "/generators", "name")) rates.push_back(*rate);
      if (rates.size() > rates_kept) rates.pop_front();
    }
  }

  [[nodiscard]] std::string frame(std::size_t columns) const {
    return fmt::format("{}\n{}\n{}{}", status_summary(latest_, columns), generators(columns), clients(),
                       status_stores_and_events(latest_));
  }

 private:
  // Nothing for an item that the earlier status lacks.
  [[nodiscard]] std::optional<std::uint64_t> rate_of(const Json& item, const char* list,
                                                     const char* key) const {
    if (earlier_.is_null()) return std::nullopt;
    const auto grown = [](const Json& before, const Json& after, const char* total) {
      return after.at(total).get<std::uint64_t>() - before.at(total).get<std::uint64_t>();
    };
    for (const Json& before : earlier_.at(Json::json_pointer{list})) {
      if (before.at(key) != item.at(key) || before.at("issued") > item.at("issued")) continue;
      const std::uint64_t elapsed_ms = grown(earlier_, latest_, "uptime_ms");
      return (grown(before, item, "issued") * 1000 + elapsed_ms - 1) / elapsed_ms;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string generators(std::size_t columns) const {
    const bool shows_positions = columns >= 90;
    Table table{{"GENERATOR", "ISSUED", "IDS/S"}};
    if (shows_positions) table.back().emplace_back("POSITION");
    for (const Json& generator : latest_.at("generators")) {
      if (generator.at("type") == "uuid4") continue;  // made by the clients, unseen
      const auto rate = rate_of(generator, "/generators", "name");
      table.push_back(
          {generator.at("name"), with_commas(generator.at("issued")), rate ? with_commas(*rate) : "-"});
      if (shows_positions) table.back().push_back(position_text(generator));
    }
    // The sparklines go beside the names, where growing numbers don't move them.
    const std::size_t room_for_numbers = shows_positions ? 53 : 32;
    std::size_t taken = 0;
    for (const auto& row : table) taken = std::max(taken, row[0].size() + room_for_numbers);
    const std::size_t width = std::clamp<std::size_t>(columns - std::min(columns, taken), 10, rates_kept);
    for (auto& row : table) {
      row.insert(row.begin() + 1, &row == &table.front() ? fmt::format("LAST {} S", width)
                                                         : sparkline(history_.at(row[0]), width));
    }
    return format_table(table);
  }

  [[nodiscard]] std::string clients() const {
    std::multimap<std::optional<std::uint64_t>, Json, std::greater<>> by_rate;
    for (const Json& client : latest_.at("clients").at("busiest"))
      by_rate.emplace(rate_of(client, "/clients/busiest", client.at("pid").is_null() ? "address" : "pid"),
                      client);
    if (by_rate.empty()) return "No connected client has taken IDs.\n";

    Table table{{"PID", "USER", "COMMAND", "ISSUED", "IDS/S"}};
    for (const auto& [rate, client] : by_rate) {
      if (table.size() > clients_shown) break;
      const Json& command = client.at("command");
      const bool is_local = !client.at("pid").is_null();
      table.push_back({is_local ? client.at("pid").dump() : "-",
                       is_local ? user_name(client.at("uid")) : client.at("address").get<std::string>(),
                       command.is_null() ? "?" : command.get<std::string>(), with_commas(client.at("issued")),
                       rate ? with_commas(*rate) : "-"});
    }
    return format_table(table);
  }

  Json earlier_, latest_;
  std::map<std::string, Rates> history_;
};

}  // namespace

void watch_status(const Target& target) {
  Screen screen;
  Activity activity;
  do {
    std::string frame;
    try {
      activity.observe(ask_daemon(target, Op::status));
      frame = activity.frame(screen.columns());
    } catch (const Error& failure) {
      frame = fmt::format("{}\n{}", paint(Colour::red, "unreachable"),
                          wrap(printable(failure.what()), screen.columns(), 0));
    }
    screen.show(frame);
  } while (screen.stays_for(1s));
}

}  // namespace idmint::cli
