#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "protocol/base/parse.hpp"
#include "protocol/base/time.hpp"
#include "protocol/wire/frame.hpp"

namespace idmint::client {

// Where a layout keeps its time. It is all that libidmint needs of Layout, which uses other libraries.
struct TimeField {
  UnixMs epoch;
  Millis tick{};
  std::uint64_t shift = 0;
  std::uint64_t bits = 0;
  std::uint64_t layout_bits = 0;

  // Nothing if no daemon could have told that layout.
  static std::optional<TimeField> read(const LayoutReply& layout) {
    TimeField time{layout.epoch, layout.tick};
    for (std::string_view rest = layout.fields; !rest.empty();) {
      const std::string_view field = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(field.size() + 1, rest.size()));
      const std::uint64_t width = to_number(field.substr(field.find(':') + 1)).value_or(0);
      if (width == 0 || width > 64 - time.layout_bits) return std::nullopt;
      time.layout_bits += width;
      time.shift += time.bits > 0 ? width : 0;
      if (field.starts_with("time:")) time.bits = width;
    }
    const bool has_epoch = time.epoch > UnixMs{-end_of_time.time_since_epoch()} && time.epoch < end_of_time;
    return time.bits > 0 && time.tick > 0ms && has_epoch ? std::optional{time} : std::nullopt;
  }

  // Nothing if the ID is wider than the layout, or its time is past the year 9999.
  [[nodiscard]] std::optional<UnixMs> time_of(std::uint64_t id) const {
    const std::uint64_t ticks = id >> shift & ~std::uint64_t{0} >> (64 - bits);
    if (id > max_id || std::cmp_greater(std::bit_width(id), layout_bits) ||
        std::cmp_greater(ticks, (end_of_time - epoch) / tick))
      return std::nullopt;
    return epoch + static_cast<std::int64_t>(ticks) * tick;
  }
};

}  // namespace idmint::client
