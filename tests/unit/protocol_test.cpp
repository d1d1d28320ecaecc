#include "protocol/base/text.hpp"
#include "protocol/ids/layout.hpp"
#include "protocol/ids/uuid.hpp"
#include "protocol/wire/frame.hpp"
#include "tests/unit/catch.hpp"

namespace idmint {
namespace {

TEST_CASE("the golden frames are what we write, and what we read") {
  std::string request;
  put_request(request, {100, 5s, "orders"});
  CHECK(request == golden("next-request"));
  const NextRequest read = read_next_request(std::string_view{request}.substr(header_bytes)).value();
  CHECK((read.count == 100 && read.timeout == 5s && read.name == "orders"));

  std::string reply;
  put_reply(reply, Grant{{1'307'025'659'294'674'945, 1, 100}, 10ms, Form::integer});
  CHECK(reply == golden("next-reply"));
  const Grant grant = read_grant(reply.substr(header_bytes) + "later additions").value();
  CHECK((grant.run.at(99) == 1'307'025'659'294'675'044 && grant.window == 10ms));

  std::string error;
  put_reply(error, Refusal{Code::unavailable, "disk"});
  CHECK(error == golden("error-reply"));
}

TEST_CASE("the golden frames for text are what we write, and no part of the reply is accepted") {
  std::string request;
  put_request(request, {2, 5s, "no", Op::next_text});
  std::string reply;
  put_reply(reply, TextGrant{{"A-9", "A-10"}, 10ms});
  CHECK(request + reply == golden("next-text"));

  const std::string body = reply.substr(header_bytes);
  CHECK(read_text_grant(body + "later additions").value().texts == std::vector<std::string>{"A-9", "A-10"});
  for (std::size_t length = 0; length < body.size(); ++length)
    CHECK(!read_text_grant(body.substr(0, length)));
}

TEST_CASE("a run that is empty, stands still or overflows is rejected") {
  for (const Run run : {Run{1, 1, 0}, Run{1, 0, 2}, Run{max_id, 1, 2}, Run{max_id + 1, 1, 1}}) {
    std::string reply;
    put_reply(reply, Grant{run});
    CHECK(!read_grant(reply.substr(header_bytes)));
  }
}

TEST_CASE("times are read in every usual spelling") {
  for (const char* text :
       {"2016-04-30T11:18:25.796Z", "2016-04-30 11:18:25.796z", "2016-04-30t19:18:25.796123+08:00",
        "2016-04-30 05:48:25.796 -05:30", "1462015105796"}) {
    CHECK(parse_time(text) == UnixMs{1'462'015'105'796ms});
  }
  CHECK(parse_time("0") == UnixMs{});
  CHECK(parse_time("1970-01-01T00:00:00.5Z") == UnixMs{500ms});
}

TEST_CASE("a doubtful time is refused with the reason") {
  CHECK_THROWS_WITH(parse_time("1401277473"), says("looks like seconds"));
  CHECK_THROWS_WITH(parse_time("2025"), says("looks like a date"));
  CHECK_THROWS_WITH(parse_time("20250101"), says("looks like a date"));
  CHECK_THROWS_WITH(parse_time("2025-01-01T00:00:00"), says("no offset"));
  CHECK_THROWS_WITH(parse_time("2025-01-01"), says("no offset"));
  CHECK_THROWS_WITH(parse_time("2025-02-29T00:00:00Z"), says("calendar"));
  CHECK_THROWS_WITH(parse_time("1969-12-31T23:59:59Z"), says("1970"));
  CHECK_THROWS_WITH(parse_time("1462015105796000"), says("9999"));
  CHECK_THROWS_WITH(parse_time("-5"), says("not a time"));
}

TEST_CASE("a duration needs its unit") {
  CHECK(parse_duration("0") == 0ms);
  CHECK(parse_duration("10 m") == 10min);
  for (const char* text : {"10", "1.5s", "-1s", "ms", "1w", "99999999999999999d"})
    CHECK_THROWS_AS(parse_duration(text), BadInput);
}

TEST_CASE("a malformed layout is refused with the reason") {
  CHECK_THROWS_WITH(Layout{"twiter"}, says("twitter"));
  CHECK_THROWS_WITH(Layout{"time:41,node:12,sequence:12"}, says("more than 64 bits"));
  CHECK_THROWS_WITH(Layout{"time:41,node:10"}, says("no field called sequence"));
  CHECK_THROWS_WITH(Layout{"node:10,sequence:12"}, says("no field called time"));
  CHECK_THROWS_WITH(Layout{"time:41,a:1,a:1,sequence:12"}, says("two fields"));
  CHECK_THROWS_WITH(Layout{"time:41,sequence:0"}, says("malformed"));
  CHECK_THROWS_WITH(Layout{"time:41,sequence:12,"}, says("malformed"));
  CHECK_THROWS_WITH(Layout{"js53"}.time_of(std::uint64_t{1} << 53U), says("wider"));
}

TEST_CASE("node fields take the number's bits from high to low") {
  const Layout layout{"time:41,a:2,sequence:4,b:3"};
  CHECK(layout.compose(1, 0b10'011, 0b0101) == 0b1'10'0101'011);
}

TEST_CASE("a version 7 UUID is laid out as in RFC 9562's example") {
  const UuidBytes example = to_uuid("017F22E2-79B0-7CC3-98C4-DC0C0C07398F").value();
  CHECK(uuid_version(example) == 7);
  CHECK(uuid7_time(example) == UnixMs{1'645'557'742'000ms});
  const std::uint64_t value = std::uint64_t{1'645'557'742'000} << uuid7_counter_bits | 0xCC363U;
  CHECK(make_uuid7(value, 0x04DC0C0C07398FULL << 10U).bytes() == example);
}

TEST_CASE("text from users can't steer a terminal or forge a log line") {
  CHECK(printable("a\x1b[2J\n\xFF\xC2\x9B退款") == "a\\x1b[2J\\x0a\\xff\\xc2\\x9b退款");
  CHECK(printable("\xC0\xAF\xED\xA0\x80") == "\\xc0\\xaf\\xed\\xa0\\x80");
}

}  // namespace
}  // namespace idmint
