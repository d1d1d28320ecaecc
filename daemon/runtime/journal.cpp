#include "daemon/runtime/journal.hpp"

#ifdef IDMINT_WITH_SYSTEMD
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>
#include <unistd.h>
#endif

#include "protocol/base/text.hpp"

namespace idmint::runtime {

#ifdef IDMINT_WITH_SYSTEMD

bool send_to_journal(int priority, std::string_view message, std::string_view code) {
  // Without the socket, libsystemd drops the entry and reports success.
  if (::access("/run/systemd/journal/socket", W_OK) != 0) return false;
  std::vector<std::string> fields{fmt::format("MESSAGE={}", message), fmt::format("PRIORITY={}", priority),
                                  "SYSLOG_IDENTIFIER=idmintd", "SYSLOG_FACILITY=3"};  // 3 is for daemons
  if (!code.empty()) fields.push_back(fmt::format("IDMINT_CODE={}", code));
  std::vector<iovec> parts;
  parts.reserve(fields.size());
  for (std::string& field : fields) parts.push_back({field.data(), field.size()});
  return sd_journal_sendv(parts.data(), static_cast<int>(parts.size())) >= 0;
}

#else

bool send_to_journal(int /*priority*/, std::string_view /*message*/, std::string_view /*code*/) {
  return false;
}

#endif

}  // namespace idmint::runtime
