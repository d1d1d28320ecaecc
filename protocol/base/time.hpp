#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace idmint {

using namespace std::chrono_literals;

using Millis = std::chrono::milliseconds;
using UnixMs = std::chrono::sys_time<Millis>;

// The last instant that RFC 3339 can write: the end of the year 9999.
inline constexpr UnixMs end_of_time{253'402'300'799'999ms};

// The parsers throw BadInput. None of these functions reads the host's time zone.

// RFC 3339 with an offset, or Unix milliseconds.
UnixMs parse_time(std::string_view text);

// A whole number with ms, s, m, h or d; or 0.
Millis parse_duration(std::string_view text);

// "+08:00", "-05:30" or "Z".
std::chrono::minutes parse_utc_offset(std::string_view text);

std::string format_time(UnixMs time);                        // 2016-04-30T11:18:25.796Z
std::string format_date(UnixMs time);                        // 2016-04-30
std::string format_duration(Millis duration);                // exact, as parse_duration reads it: 90s
std::string format_roughly(Millis duration);                 // for people: 1.5 min
std::string format_utc_offset(std::chrono::minutes offset);  // +08:00

}  // namespace idmint
