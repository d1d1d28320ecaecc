#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include "config/config.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_ids.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/catch.hpp"

namespace idmint {
namespace {

// The seed is fixed, so a failure here is the same on every run.
template <typename Property>
void holds(Property property, int cases = 2000) {
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkTestable(
      property, rc::detail::TestMetadata{}, rc::detail::TestParams{.seed = 1, .maxSuccess = cases}, silent);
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

TEST_CASE("base32, ULIDs and TypeIDs read back, and sort as their values do") {
  holds([] {
    // The two share their high bits, so that any digit may be the one that decides.
    const auto near = [](std::uint64_t value) {
      return value ^ any_in<std::uint64_t>(0, max_id) >> any_in(0U, 62U);
    };
    const auto any_word = [] { return any_in<std::uint64_t>(0, max_id) * 2 + any_in(0U, 1U); };
    const UuidHalves one{any_word(), any_word()};
    const UuidHalves other{any_in(0, 1) == 0 ? one.high : near(one.high), near(one.low)};
    const std::string prefix = *rc::gen::element<std::string>("", "a", "user_account");

    RC_ASSERT(to_base32(format_base32(one.low)) == one.low);
    RC_ASSERT(to_base32(to_lower(format_base32(one.low))) == one.low);
    RC_ASSERT(to_ulid(format_ulid(one.bytes())) == one.bytes());
    const TypeId read = to_typeid(format_typeid(prefix, one.bytes())).value();
    RC_ASSERT(read.prefix == prefix && read.uuid == one.bytes());

    RC_ASSERT((format_base32(one.low) < format_base32(other.low)) == (one.low < other.low));
    const bool is_less = one.bytes() < other.bytes();
    RC_ASSERT((format_ulid(one.bytes()) < format_ulid(other.bytes())) == is_less);
    RC_ASSERT((format_typeid(prefix, one.bytes()) < format_typeid(prefix, other.bytes())) == is_less);
  });
}

TEST_CASE("a caller's field holds its value, and changes no other field") {
  holds([](std::uint64_t value) {
    const Layout layout{
        *rc::gen::element("time:41,node:6,sequence:12,@shard:4", "time:41,a:3,@shard:4,b:3,sequence:12")};
    const auto node = any_in<std::uint64_t>(0, 63);
    const auto sequence = any_in<std::uint64_t>(0, 4095);
    const std::uint64_t id = layout.compose(77, node, sequence) | field_bits(layout.caller_mask(), value);
    RC_ASSERT(layout.caller_field()->of(id) == value % 16 && layout.max_node() == 63U);
    RC_ASSERT(layout.time().of(id) == 77U && layout.node_of(id) == node &&
              layout.sequence().of(id) == sequence);
  });
}

// Most of these are refused. The pieces are few and alike, so that those which are not come close to meeting.
std::optional<SerialFormat> any_format() {
  std::vector<std::string> pieces{*rc::gen::element("{n}", "{n}", "{n:2}", "{n:3}")};
  for (const char* piece : {"{key}", *rc::gen::element("{yyyy}", "{yy}", "{fy:2}"),
                            *rc::gen::element("{fy}", "{fy+1:2}", "", "", ""), "{MM}", "{dd}", "1", "-"}) {
    if (any_in(0, 1) == 0)
      pieces.insert(pieces.begin() + any_in<int>(0, static_cast<int>(pieces.size())), piece);
  }
  try {
    const SerialFormat plain{join(pieces, "")};
    const auto reset = static_cast<SerialFormat::Period>(any_in(0, static_cast<int>(plain.period())));
    const char* year_starts =
        plain.has_fiscal_year() ? *rc::gen::element("01-01", "11-01", "11-05") : "01-01";
    return SerialFormat{plain.text(), reset, parse_year_start(year_starts)};
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

// Calls `visit` with each text of a few dates, counts and keys, and with what it stands for.
void for_many_texts(const SerialFormat& format, const auto& visit) {
  using std::chrono::year;
  for (const std::chrono::sys_days day : {year{2011} / 1 / 1, year{2011} / 1 / 11, year{2011} / 11 / 1,
                                          year{2020} / 11 / 1, year{2020} / 11 / 11}) {
    for (const std::uint64_t count : {1U, 11U, 111U, 101U, 1101U, 1111U, 20'111U}) {
      for (const char* key : {"1", "11", "-", "1-", "-1", "20"}) {
        const Serial serial{format.date_of(day), count};
        visit(format.write(serial, key), serial, format.has_key() ? key : "");
        if (!format.has_key()) break;
      }
    }
  }
}

TEST_CASE("no accepted format gives one text for two counts, dates or keys") {
  int accepted = 0;
  holds(
      [&] {
        const std::optional<SerialFormat> format = any_format();
        if (!format) return;
        ++accepted;
        RC_ASSERT(SerialFormat::from_spec(format->spec()).reads_like(*format));
        std::map<std::string, std::pair<std::uint64_t, std::string>> meanings;
        for_many_texts(*format, [&](const std::string& text, Serial serial, const std::string& key) {
          const std::pair meaning{serial.number(), key};
          RC_ASSERT(meanings.try_emplace(text, meaning).first->second == meaning);
          const SerialFormat::Reading read = format->read(text).value();
          RC_ASSERT(read.serial.number() == serial.number() && read.key == key);
        });
      },
      600);
  CHECK(accepted > 100);
}

TEST_CASE("two formats that share a text are known to meet") {
  int sharing = 0;
  holds([&] {
    const std::optional<SerialFormat> one = any_format();
    const std::optional<SerialFormat> other = any_format();
    if (!one || !other) return;
    for_many_texts(*one, [&, is_known = one->can_meet(*other) && other->can_meet(*one)](
                             const std::string& text, Serial serial, const std::string& key) {
      const auto read = other->read(text);
      if (!read) return;
      ++sharing;
      RC_ASSERT(is_known);
      if (!one->reads_like(*other)) return;
      RC_ASSERT(read->serial.number() == serial.number());
      RC_ASSERT(read->key == key);
    });
  });
  CHECK(sharing > 100);
}

TEST_CASE("serials of a fixed width sort as their numbers do") {
  holds([] {
    const SerialFormat format{
        *rc::gen::element("SO{yyyy}{MM}{dd}-{n:6}", "{yy}{MM}{n:6}", "INV{yyyy}/{n:8}")};
    const auto any_serial = [&] {
      const std::chrono::sys_days day{std::chrono::days{any_in(20'000, 20'000 + any_in(0, 800))}};
      return Serial{format.date_of(day), any_in<std::uint64_t>(1, 999'999)};
    };
    const Serial one = any_serial();
    const Serial other = any_serial();
    RC_ASSERT((format.write(one, "") < format.write(other, "")) == (one.number() < other.number()));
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
