// An epoch, a tick and an ID, and then a layout's text.
#include "protocol/base/bytes.hpp"
#include "protocol/ids/layout.hpp"
#include "tests/fuzz/target.hpp"

void idmint::fuzz(std::string_view input) {
  ByteReader in{input};
  const UnixMs epoch = std::min(UnixMs{Millis{in.get<std::uint64_t>() >> 16U}}, end_of_time);
  const Millis tick{in.get<std::uint32_t>()};
  const auto id = in.get<std::uint64_t>();
  if (!in.ok()) return;

  const Layout layout{input.substr(20), epoch, tick};
  require(Layout{layout.spec(), epoch, tick}.same_ids_as(layout));
  require(layout.compose(layout.tick_at(layout.time_of(id)), layout.node_of(id), layout.sequence().of(id)) ==
          (id & ~layout.caller_mask()));
  if (!layout.sorts_by_time()) return;
  const Tick above = layout.first_tick_above(id);
  require(above == layout.end_tick() || layout.lower_bound(above) > id);
  require(layout.lower_bound(layout.end_tick()) <= max_id + 1);
}
