#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include "config/config.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/uuid.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/catch.hpp"

namespace idmint {
namespace {

// The seed is fixed, so a failure here is the same on every run.
template <typename Property>
void holds(Property property) {
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkTestable(
      property, rc::detail::TestMetadata{}, rc::detail::TestParams{.seed = 1, .maxSuccess = 2000}, silent);
  std::ostringstream explanation;
  rc::detail::printResultMessage(result, explanation);
  INFO(explanation.str());
  CHECK(result.template is<rc::detail::SuccessResult>());
}

template <typename Int>
Int any_in(Int low, Int high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Int>(low, high + 1));
}

UnixMs any_time(UnixMs low, UnixMs high) {
  return low + Millis{any_in<std::int64_t>(0, (high - low).count())};
}

Layout any_layout() {
  const int time = any_in(1, 45);
  const int sequence = any_in(1, 16);
  const int above = any_in(0, (64 - time - sequence) / 2);
  const int below = any_in(0, 64 - time - sequence - above);
  const auto field = [](const char* name, int bits) { return bits == 0 ? "" : cat(',', name, ':', bits); };
  return Layout{cat("time:", time, field("a", above), field("sequence", sequence), field("b", below)),
                any_time(UnixMs{}, UnixMs{2'000'000'000s}), Millis{any_in(1, 1000)}};
}

std::uint64_t any_id(const Layout& layout, Tick tick) {
  return layout.compose(tick, any_in<std::uint64_t>(0, layout.max_node()),
                        any_in<std::uint64_t>(0, layout.sequence().max()));
}

TEST_CASE("an ID decodes to what it was made of, and stays below the sign bit") {
  holds([] {
    const Layout layout = any_layout();
    const Tick tick = any_in<Tick>(0, layout.end_tick() - 1);
    const auto node = any_in<std::uint64_t>(0, layout.max_node());
    const auto sequence = any_in<std::uint64_t>(0, layout.sequence().max());
    const std::uint64_t id = layout.compose(tick, node, sequence);
    RC_ASSERT(id <= max_id);
    RC_ASSERT(layout.time_of(id) == layout.start_of(tick));
    RC_ASSERT(layout.node_of(id) == node);
    RC_ASSERT(layout.sequence().of(id) == sequence);
    RC_ASSERT(Layout(layout.spec(), layout.epoch(), layout.tick()).same_ids_as(layout));
  });
}

TEST_CASE("a range holds every ID made within its span, and none of the ticks beside it") {
  holds([] {
    const Layout layout = any_layout();
    const UnixMs from = any_time(layout.epoch(), layout.start_of(layout.end_tick()) - 1ms);
    const UnixMs to = any_time(from + 1ms, layout.start_of(layout.end_tick()));
    const Tick first = layout.tick_at(from);
    const Tick end = layout.first_tick_from(to);
    const std::uint64_t inside = any_id(layout, layout.tick_at(any_time(from, to - 1ms)));
    RC_ASSERT(layout.lower_bound(first) <= inside && inside < layout.lower_bound(end));
    RC_ASSERT(first == 0 || any_id(layout, first - 1) < layout.lower_bound(first));
    RC_ASSERT(end == layout.end_tick() || any_id(layout, end) >= layout.lower_bound(end));
    RC_ASSERT(layout.lower_bound(layout.first_tick_above(inside)) > inside);
  });
}

TEST_CASE("times, durations and offsets read back as they are written") {
  holds([] {
    const UnixMs time = any_time(UnixMs{}, end_of_time);
    const Millis duration{any_in<std::int64_t>(0, 100'000) * *rc::gen::element(1, 1000, 60'000, 86'400'000)};
    const std::chrono::minutes offset{any_in(-1439, 1439)};
    RC_ASSERT(parse_time(format_time(time)) == time);
    RC_ASSERT(parse_duration(format_duration(duration)) == duration);
    RC_ASSERT(parse_utc_offset(format_utc_offset(offset)) == offset);
  });
}

TEST_CASE("version 7 UUIDs sort as their values do, as bytes and as text, and read back") {
  holds([](std::uint64_t random, std::uint64_t other_random) {
    const auto value = any_in<std::uint64_t>(0, max_id / 2);
    const UuidBytes low = make_uuid7(value, random).bytes();
    const UuidBytes high = make_uuid7(value + (std::uint64_t{1} << any_in(0U, 40U)), other_random).bytes();
    RC_ASSERT(low < high && format_uuid(low) < format_uuid(high));
    RC_ASSERT(to_uuid(format_uuid(low)) == low);
    RC_ASSERT(uuid7_counter(low) == value % (1U << uuid7_counter_bits));
  });
}

TEST_CASE("printable text is valid UTF-8, and stays as it is") {
  holds([](const std::string& bytes) {
    const std::string text = printable(bytes);
    RC_ASSERT(valid_utf8_length(text) == text.size());
    RC_ASSERT(printable(text) == text);
  });
}

TEST_CASE("a progression counts what stepping through it finds") {
  holds([] {
    const auto increment = any_in<std::uint64_t>(1, 20);
    const config::Progression progression{increment, any_in<std::uint64_t>(1, increment)};
    const auto from = any_in<std::uint64_t>(0, 200);
    const auto end = any_in<std::uint64_t>(0, 200);
    std::uint64_t found = 0;
    for (std::uint64_t value = progression.offset; value < end; value += increment)
      found += value >= from ? 1 : 0;
    RC_ASSERT(progression.count_in(from, end) == found);
  });
}

}  // namespace
}  // namespace idmint
