// A serial's formats, dates and floors.
#include "daemon/core/config_check/config_warnings.hpp"
#include "tests/unit/serials.hpp"

namespace idmint::serials {
namespace {

TEST_CASE("a format that could give one text twice is refused, with the reason") {
  const auto [format, reason] = GENERATE(table<std::string, std::string>({
      {"S{yyyy}", "without {n}"},
      {"{yyyy}{dd}-{n}", "add {MM}"},
      {"{MM}{dd}-{n}", "add {yyyy}"},
      {"{key}{n:6}", "between them"},
      {"{n}{yyyy}0{key}", "between them"},
      {"{n}-{n}", "only once"},
      {"{YYYY}-{n}", "not a placeholder"},
      {"{n", "not a placeholder"},
      {"{n:0}", "from 1 to 20"},
      {"S${n}", "the $"},
      {std::string(101, 'x') + "{n}", "at most 100 bytes"},
  }));
  CHECK_THROWS_WITH(TestHost{local(format)}, says("idmint.yaml:1") && says(reason));
}

TEST_CASE("a serial starts from 1 when the date in its zone changes") {
  const auto [format, zone, edge, before,
              after] = GENERATE(table<std::string, std::string, std::string, std::string, std::string>({
      {"SO{yyyy}{MM}{dd}-{n:6}", "Asia/Shanghai", "2026-12-24T16:00:00Z", "SO20261224-000002",
       "SO20261225-000001"},
      {"INV{yyyy}-{n:8}", "America/New_York", "2027-01-01T05:00:00Z", "INV2026-00000002", "INV2027-00000001"},
      {"{n}/{MM}/{yy}", "'+05:45'", "2028-02-29T18:15:00Z", "2/02/28", "1/03/28"},
      {"{yyyy}-{n}", "UTC", "2026-03-01T00:00:00Z", "2026-2", "2026-3"},
      {"客户{n:1}", "UTC", "2027-01-01T00:00:00Z", "客户2", "客户3"},
      // These days have 23 and 25 hours.
      {"{yy}{MM}{dd}.{n}", "Europe/Berlin", "2026-03-29T22:00:00Z", "260329.2", "260330.1"},
      {"{yy}{MM}{dd}.{n}", "Europe/Berlin", "2026-10-25T23:00:00Z", "261025.2", "261026.1"},
  }));
  TestHost host{local(format, ", zone: " + zone), parse_time(edge) - 10s};
  text(host);
  host.pass(parse_time(edge) - 1ms - host.now.wall);
  CHECK(text(host) == before);
  host.pass(1ms);
  CHECK(text(host) == after);
}

TEST_CASE("a date that a zone's own rules take back is not counted again") {
  // Clocks there went from 00:01 back to 23:01.
  TestHost host{local(by_day, ", zone: America/St_Johns"), parse_time("2010-11-07T02:29:00Z")};
  CHECK(text(host) == "S20101106-001");
  host.pass(90s);
  CHECK(text(host) == "S20101107-001");
  host.pass(60s);
  CHECK(text(host) == "S20101107-002");
}

TEST_CASE("a serial's date never falls, whatever the clock and the zone do") {
  TestHost host{local(by_key)};
  CHECK(text(host, "no:a") == "a-260301-1");
  host.pass(12h);
  CHECK(text(host, "no:b") == "b-260302-1");  // The state forgets "a".
  SECTION("the clock goes back") { host.step_clock(-1h); }
  SECTION("it goes back over a power cut") {
    host.lose_power();
    host.step_clock(-1h);
    host.start();
  }
  SECTION("the zone moves west") { restart_with(host, local(by_key, ", zone: America/Denver")); }
  CHECK(text(host, "no:a") == "a-260302-1");
  CHECK(host.problems() == Codes{"date_ahead"});
  host.pass(8h);
  CHECK(host.problems().empty());
}

TEST_CASE("a serial leaves no gap at a clean stop, and spends nothing on a request that it refuses") {
  TestHost host{local()};
  CHECK(text(host) == "S20260301-001");
  CHECK(std::get<Refusal>(host.ask(core::Next{"no", 1, true})).code == Code::text_only);
  CHECK_THAT(host.refusal("no:key").message, says("add {key}"));
  host.restart();
  CHECK(text(host) == "S20260301-002");
}

TEST_CASE("a count grows past its width, up to max, and a new period ends that") {
  TestHost host{local("{yy}{MM}{dd}-{n:1}", ", max: 11, increment: 5")};
  CHECK(std::vector{text(host), text(host), text(host)} ==
        std::vector<std::string>{"260301-1", "260301-6", "260301-11"});
  CHECK(host.refusal("no").code == Code::exhausted);
  host.pass(12h);
  CHECK(host.problems().empty());
  CHECK(text(host) == "260302-1");
}

TEST_CASE("two digits of a year never come round again") {
  TestHost host{local("{yy}-{n}"), parse_time("2099-12-31T23:59:00Z")};
  CHECK(text(host) == "99-1");
  host.pass(1min);
  CHECK(host.refusal("no").code == Code::exhausted);
}

TEST_CASE("a new format that could write an issued text is refused, also after another in between") {
  TestHost host{local("S{yyyy}{MM}{dd}{n:2}")};
  text(host);
  if (GENERATE(false, true)) restart_with(host, local("T{yyyy}-{n}"));
  const char* format = GENERATE("S{yyyy}{MM}{n:4}", "S{n}", "S{yyyy}{dd}{MM}{n:2}", "S2{n}");
  CHECK_THROWS_WITH(restart_with(host, local(format)), says("could write a text"));
}

TEST_CASE("a key can hold any prefix, so only a suffix sets such a format's texts apart") {
  TestHost host{local(by_key)};
  text(host, "no:a");
  CHECK_THROWS_WITH(restart_with(host, local(cat('Z', by_key))), says("another suffix"));
  restart_with(host, local(cat(by_key, 'Z')));
  CHECK(text(host, "no:a") == "a-260301-2Z");
}

TEST_CASE("counts go on under a new prefix or width, and where an earlier format left off") {
  TestHost host{local()};
  CHECK(text(host) == "S20260301-001");
  restart_with(host, local("T{yyyy}{MM}{dd}-{n:3}"));
  CHECK(text(host) == "T20260301-002");
  restart_with(host, local("S{yyyy}{MM}-{n}"));
  CHECK(text(host) == "S202603-1");
  restart_with(host, local("T{yyyy}{MM}{dd}-{n}"));
  CHECK(text(host) == "T20260301-3");
  restart_with(host, local());
  CHECK(text(host) == "S20260301-004");
}

TEST_CASE("a serial that has issued keeps its type, and moves to a store only above its last text") {
  TestHost host{local()};
  text(host);
  CHECK_THROWS_WITH(restart_with(host, "generators: {no: {type: sequence, start_after: 99999999999999999}}"),
                    says("new name"));
  CHECK_THROWS_WITH(restart_with(host, stored()), says("this host's reach S20260301-001"));
  restart_with(host, stored(by_day, ", start_after: S20260301-001"));
  raise_to(host, "0");
  CHECK(text(host) == "S20260301-002");
}

TEST_CASE("another type's floor does not become a serial's date") {
  TestHost host{"generators: {no: {type: sequence, start_after: 99999999999999999}}"};
  CHECK_THROWS_WITH(restart_with(host, local()), says("new name"));
}

TEST_CASE("a renamed serial is warned of if it could write the old one's texts") {
  TestHost host{local()};
  text(host);
  host.stop();
  const auto warnings_with = [&](const char* format) {
    host.configure(cat("retired: no\ngenerators: {new: {type: serial, format: '", format, "'}}"));
    return texts_of(core::config_warnings(host.config, host.stored_state(), noon), &core::Finding::fix);
  };
  CHECK_THAT(warnings_with(by_day).at(0), says("start_after: S20260301-001"));
  CHECK(warnings_with("T{yyyy}-{n}").empty());
}

TEST_CASE("start_after and raise take a serial's text, and hold for that period only") {
  CHECK_THROWS_WITH(TestHost{local(by_day, ", start_after: 500")}, says("like S20261225-123"));
  CHECK_THROWS_WITH(TestHost{local(by_day, ", start_after: S20620301-500")}, says("max_jump"));
  TestHost host{local(by_key, ", start_after: any-260301-500")};
  CHECK(text(host, "no:a") == "a-260301-501");
  CHECK_THAT(raise_to(host, "a-260301-600", "no:b"), says("is not an ID of"));
  CHECK_THAT(raise_to(host, "b-270301-1"), says("max_jump"));
  raise_to(host, "b-260228-900", "no:b");
  raise_to(host, GENERATE("b-260301-600", "600"), "no:b");
  host.crash_and_start();
  CHECK(text(host, "no:b") == "b-260301-601");
  CHECK(text(host, "no:c") == "c-260301-501");
  host.pass(12h);
  CHECK(text(host, "no:b") == "b-260302-1");
  raise_to(host, "b-260303-7");
  CHECK(text(host, "no:c") == "c-260303-8");
}

TEST_CASE("a raise that waits for the disk is not confirmed by the end of its period") {
  TestHost host{local(by_key), parse_time("2026-03-01T23:59:40Z")};
  CHECK(text(host, "no:b") == "b-260301-1");
  host.disk_frozen = true;
  const core::Ticket raise = host.send(core::Raise{"no:b", std::nullopt, "b-260301-900"});
  host.step_clock(30s);
  host.pass(10s);
  CHECK(std::holds_alternative<Refusal>(host.replies.at(raise)));
}

TEST_CASE("a local serial whose state was lost waits for its last text") {
  TestHost host{local()};
  host.stop();
  host.init(noon);
  host.start();
  CHECK(host.problems() == Codes{"counter_unknown"});
  CHECK(host.refusal("no").code == Code::unavailable);
  raise_to(host, "S20260301-041");
  CHECK(text(host) == "S20260301-042");
}

TEST_CASE("a restored state asks how far each format has got, since it may not know of its use") {
  const std::string later = local(GENERATE("T{yyyy}-{n}", "T{yyyy}{MM}{dd}-{n}"));
  TestHost host{local()};
  text(host);
  const auto backup = host.disk.contents();
  restart_with(host, later);
  text(host);
  const std::string last = text(host);
  host.stop();
  host.disk.restore(backup);
  host.configure(GENERATE(false, true) ? later : local());
  host.start();
  host.ask(core::Adopt{true});
  restart_with(host, local());
  raise_to(host, "S20260301-001");
  restart_with(host, local("S{yyyy}{MM}{dd}-{n:4}"));
  CHECK(host.problems().empty());
  restart_with(host, later);
  CHECK_THAT(host.refusal("no").message, says("restored from a copy"));
  raise_to(host, last);
  CHECK(host.problems().empty());
}

TEST_CASE("only a new prefix brings a serial back from a date in the future") {
  TestHost host{local()};
  text(host);
  host.step_clock(72h);
  CHECK(text(host) == "S20260304-001");
  host.stop();
  host.step_clock(-72h);
  CHECK_THAT(host.rewind(), says("--drop-floor no"));
  CHECK_THROWS_WITH(host.rewind({"no"}), says("first give its format a prefix"));
  host.configure(local("T{yyyy}{MM}{dd}-{n:3}"));
  host.rewind({"no"});
  host.start();
  CHECK(text(host) == "T20260301-001");
  restart_with(host, local());
  CHECK(text(host) == "S20260304-002");
}

}  // namespace
}  // namespace idmint::serials
