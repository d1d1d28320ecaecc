#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "protocol/base/time.hpp"

namespace idmint {

// What a clock on the wall shows, in some zone.
using LocalMs = std::chrono::local_time<Millis>;

class ZoneRules;

// A time zone from the system's tzdata, or a fixed offset from UTC. Its rules are read once, when it is first
// named. The host's own zone is never used.
class Zone {
 public:
  Zone() = default;  // UTC

  // An IANA name such as "Asia/Shanghai", or an offset such as "+08:00". Throws BadInput.
  explicit Zone(std::string_view name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::chrono::seconds offset_at(UnixMs time) const;
  [[nodiscard]] std::string abbreviation_at(UnixMs time) const;  // such as CEST; a fixed offset's is its name
  [[nodiscard]] std::chrono::sys_days date_at(UnixMs time) const {
    return std::chrono::floor<std::chrono::days>(time + offset_at(time));
  }

  // When the zone's clocks show some time. The two differ only where clocks went back, and showed it twice.
  struct Instants {
    UnixMs first;
    UnixMs last;
    bool skipped = false;  // Clocks jumped over it, and both are the instant of that jump.
  };
  [[nodiscard]] Instants instants_of(LocalMs time) const;

 private:
  std::string name_ = "UTC";
  const ZoneRules* rules_ = nullptr;  // null for a fixed offset
  std::chrono::minutes offset_{0};
};

}  // namespace idmint
