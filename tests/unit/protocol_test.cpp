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

TEST_CASE("the golden frames for a styled NEXT are what we write, and what we read") {
  std::string request;
  put_request(request, {3, 5s, "g:5", Op::next, {.borrows = true, .uses_style = true, .has_any_key = true}});
  const IdStyle style{.text = IdStyle::Text::base32, .field_mask = 0xF};
  std::string reply;
  put_reply(reply,
            StyledGrant{{{0x1200'0000'0000'0005, 16, 3}, 10ms, Form::integer, LoanNote{2, 100ms}}, style},
            Op::next);
  CHECK(request + reply == golden("styled-next"));
  const Abilities abilities = read_next_request(request.substr(header_bytes)).value().abilities;
  CHECK((abilities.borrows && abilities.uses_style && abilities.has_any_key));

  const StyledGrant read =
      read_styled_grant(reply.substr(header_bytes) + "later additions", Op::next).value();
  CHECK((read.style == style && read.grant.run.last() == 0x1200'0000'0000'0025 && read.grant.window == 10ms));
  CHECK((read.grant.loan.value().borrower == 2 && read.grant.loan.value().prefetch == 100ms));
}

TEST_CASE("a NEXT's reply with no style, as release 0.1.0 gives, leaves the text unknown") {
  const StyledGrant read = read_styled_grant(golden("next-reply").substr(header_bytes), Op::next).value();
  CHECK((read.style.text == IdStyle::Text::unknown && read.grant.run.count == 100 && !read.grant.loan));
}

TEST_CASE(
    "the golden frames for a styled NEXT_TEXT are what we write, and no part of the reply is accepted") {
  std::string request;
  put_request(request, {2, 5s, "no:k", Op::next_text, {.borrows = true, .uses_style = true}});
  const Grant grant{.run = {std::uint64_t{2027} << IdStyle::serial_count_bits | 9U, 1, 2},
                    .window = 10ms,
                    .place = {300, 0x1122'3344'5566'7788}};
  const IdStyle style{.text = IdStyle::Text::serial, .width = 3, .before = "\1-", .after = "/27"};
  std::string reply;
  put_reply(reply, StyledGrant{grant, style}, Op::next_text);
  CHECK(request + reply == golden("styled-next-text"));

  const std::string body = reply.substr(header_bytes);
  const StyledGrant read = read_styled_grant(body + "later additions", Op::next_text).value();
  CHECK(read.style.text_of(read.grant.run.last(), "k") == "k-010/27");
  CHECK(
      (!read.grant.loan && read.grant.place.index == 300 && read.grant.place.tenancy == grant.place.tenancy));
  CHECK(!read_text_grant(body));
  for (std::size_t length = 0; length < body.size(); ++length)
    CHECK(!read_styled_grant(body.substr(0, length), Op::next_text));
}

TEST_CASE("the golden reply for a layout is what we read, and no part of it is accepted") {
  std::string request;
  put_layout_request(request, "g");
  REQUIRE(golden("layout").starts_with(request));
  const std::string body = golden("layout").substr(request.size() + header_bytes);
  const LayoutReply read = read_layout_reply(body + "later additions").value();
  CHECK((read.epoch == UnixMs{1'640'966'400s} && read.tick == 1s && read.type == "daily"));
  CHECK((read.fields == "time:31,counter:32" && read.style == IdStyle{}));
  for (std::size_t length = 0; length < body.size(); ++length)
    CHECK(!read_layout_reply(body.substr(0, length)));
}

// How many of the three replies that carry a style are accepted with this one.
int replies_accepted_with(const IdStyle& style, Form form_of_run) {
  std::string layout;
  put_reply(layout, LayoutReply{.style = style});
  int accepted = read_layout_reply(layout.substr(header_bytes)) ? 1 : 0;
  for (const Op op : {Op::next, Op::next_text}) {
    std::string reply;
    put_reply(reply, StyledGrant{{.run = {1, 1, 1}, .form = form_of_run}, style}, op);
    accepted += read_styled_grant(reply.substr(header_bytes), op) ? 1 : 0;
  }
  return accepted;
}

TEST_CASE("a malformed style is refused in every reply") {
  using Text = IdStyle::Text;
  const std::string half(IdStyle::most_fixed_bytes / 2, 'x');
  const IdStyle largest{Form::integer, Text::serial, IdStyle::widest_count, max_id, half + '\1', half};
  CHECK(replies_accepted_with(largest, Form::integer) == 3);
  CHECK(replies_accepted_with({Form::uuid7, Text::ulid}, Form::integer) == 1);  // Only LAYOUT has no run.

  const std::vector<std::pair<const char*, IdStyle>> malformed{
      {"an unknown form", {Form{3}}},
      {"an unknown text", {Form::uuid7, Text::unknown}},
      {"a UUID in base32", {Form::uuid7, Text::base32}},
      {"a UUID as a serial", {Form::uuid7, Text::serial}},
      {"an integer as a ULID", {Form::integer, Text::ulid}},
      {"an integer as a TypeID", {Form::integer, Text::type_id}},
      {"a random UUID as a ULID", {Form::uuid4, Text::ulid}},
      {"too wide a count", {.text = Text::serial, .width = IdStyle::widest_count + 1}},
      {"a field in the sign bit", {.field_mask = max_id + 1}},
      {"two keys", {.text = Text::serial, .before = "\1", .after = "\1"}},
      {"too long a text", {.text = Text::serial, .before = half, .after = half + 'x'}},
      {"a line feed", {.text = Text::serial, .after = "\n"}},
      {"a NUL", {.text = Text::serial, .before = std::string(1, '\0')}},
      {"bad UTF-8", {.form = Form::uuid7, .text = Text::type_id, .before = "\xFF"}}};
  for (const auto& [fault, style] : malformed) {
    INFO(fault);
    CHECK(replies_accepted_with(style, style.form) == 0);
  }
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
