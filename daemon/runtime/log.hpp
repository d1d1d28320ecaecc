#pragma once

#include <string_view>

#include "daemon/core/base/report.hpp"

// The log goes to standard error, or to the journal if that is where standard error leads. A thread of its
// own writes it, so a reader that has stopped holds up nobody. Any thread may log.
namespace idmint::runtime {

// Applies to every line that is logged from now on. A start and a reload call it.
void configure_log(config::Log settings);

// Logs one line, and never waits. Control characters in `text` are escaped. `code` is that of the problem or
// warning in `status` that the line is about.
void log(core::Severity severity, std::string_view text, std::string_view code = {});
inline void log(const core::Notice& notice) { log(notice.severity, notice.text, notice.code); }

// The same below the level `info`. Ask logs_debug() first, and the text costs nothing when it is unwanted.
bool logs_debug();
void log_debug(std::string_view text);

// Waits until all lines are written, but gives up on a log that takes none for a second. A normal exit and an
// abort do this by themselves.
void flush_log();

// Says why the program ends, at any level and after all earlier lines. It waits for as long as that takes.
void log_fatal(std::string_view lines);

}  // namespace idmint::runtime
