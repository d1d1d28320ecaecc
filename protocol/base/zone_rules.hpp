#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace idmint {

// The offsets from UTC that one zone of the system's tzdata has had, and will have.
//
// A zone's file lists transitions, and ends in a POSIX rule for all time after the last (RFC 8536). The list
// stops in 2037, or in a slim file when the present rule began. The date library reads only the list.
class ZoneRules {
 public:
  // A stretch of time, [begin, end), with one offset.
  struct Period {
    std::chrono::sys_seconds begin;
    std::chrono::sys_seconds end;
    std::chrono::seconds offset;
    std::string abbreviation;
  };

  // Reads a zone's file only the first time, since an update may replace it. Thread-safe. Throws BadInput.
  static const ZoneRules& named(std::string_view name);

  [[nodiscard]] Period period_at(std::chrono::sys_seconds time) const;

 private:
  struct Parts;

  explicit ZoneRules(std::string_view name);

  std::shared_ptr<const Parts> parts_;  // Its type keeps the date library out of this header.
};

}  // namespace idmint
