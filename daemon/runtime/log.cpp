#include "daemon/runtime/log.hpp"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "daemon/runtime/systemd.hpp"
#include "protocol/base/text.hpp"

namespace idmint::runtime {

void log(core::Severity severity, std::string_view text) {
  // The journal adds its own time, and reads the level from a "<N>" at the start of the line.
  static const bool to_journal = logs_to_journal();
  static spdlog::logger logger = [] {
    spdlog::logger made{"idmintd", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    made.set_pattern(to_journal ? "%v" : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  constexpr std::array journal_levels{"<6>", "<4>", "<3>"};

  // A log that nobody reads must not stop the event loop.
  static std::uint64_t dropped = 0;
  pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&output, 1, 0) == 0) {
    ++dropped;
    return;
  }
  const std::string gap =
      dropped > 0 ? fmt::format("({} lines found the log full) ", std::exchange(dropped, 0)) : "";

  const auto index = static_cast<std::size_t>(severity);
  const std::string line =
      fmt::format("{}{}{}", to_journal ? journal_levels.at(index) : "", gap, printable(text));
  logger.log(levels.at(index), spdlog::string_view_t{line});
}

}  // namespace idmint::runtime
