// Serials, on one host and on a store in memory.
#include "daemon/core/generators/config_warnings.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/story.hpp"

namespace idmint {
namespace {

constexpr const char* by_day = "S{yyyy}{MM}{dd}-{n:3}";
constexpr const char* by_key = "{key}-{yy}{MM}{dd}-{n}";

std::string local(const std::string& format = by_day, const std::string& more = "") {
  return cat(store_line, "generators: {no: {type: serial, format: '", format, "', scope: host", more, "}}");
}

std::string stored(const std::string& format = by_day, const std::string& more = "") {
  return cat(store_line, "generators: {no: {type: serial, format: '", format, "', store: s", more, "}}");
}

std::string text(Story& host, const std::string& name = "no") {
  return host.config.generators.front().text->write(host.id(name), split_name(name).key);
}

// Gives the daemon's words, whether it agrees or not.
std::string raise_to(Story& host, const std::string& above, const std::string& name = "no") {
  const core::Reply reply = host.ask(core::Raise{name, to_number(above), above});
  const auto* refusal = std::get_if<Refusal>(&reply);
  return refusal != nullptr ? refusal->message : std::get<core::Confirmation>(reply).message;
}

void restart_with(Story& host, const std::string& yaml) {
  if (host.running()) host.stop();
  host.configure(yaml);
  host.start();
}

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
  CHECK_THROWS_WITH(Story{local(format)}, says("idmint.yaml:2") && says(reason));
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
  Story host{local(format, ", zone: " + zone), parse_time(edge) - 10s};
  text(host);
  host.pass(parse_time(edge) - 1ms - host.now.wall);
  CHECK(text(host) == before);
  host.pass(1ms);
  CHECK(text(host) == after);
}

TEST_CASE("a date that a zone's own rules take back is not counted again") {
  // Clocks there went from 00:01 back to 23:01.
  Story host{local(by_day, ", zone: America/St_Johns"), parse_time("2010-11-07T02:29:00Z")};
  CHECK(text(host) == "S20101106-001");
  host.pass(90s);
  CHECK(text(host) == "S20101107-001");
  host.pass(60s);
  CHECK(text(host) == "S20101107-002");
}

TEST_CASE("a serial's date never falls, whatever the clock and the zone do") {
  Story host{local(by_key)};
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
  Story host{local()};
  CHECK(text(host) == "S20260301-001");
  CHECK(std::get<Refusal>(host.ask(core::Next{"no", 1, true})).code == Code::text_only);
  CHECK_THAT(host.refusal("no:key").message, says("add {key}"));
  host.restart();
  CHECK(text(host) == "S20260301-002");
}

TEST_CASE("a count grows past its width, up to max, and a new period ends that") {
  Story host{local("{yy}{MM}{dd}-{n:1}", ", max: 11, increment: 5")};
  CHECK(std::vector{text(host), text(host), text(host)} ==
        std::vector<std::string>{"260301-1", "260301-6", "260301-11"});
  CHECK(host.refusal("no").code == Code::exhausted);
  host.pass(12h);
  CHECK(host.problems().empty());
  CHECK(text(host) == "260302-1");
}

TEST_CASE("two digits of a year never come round again") {
  Story host{local("{yy}-{n}"), parse_time("2099-12-31T23:59:00Z")};
  CHECK(text(host) == "99-1");
  host.pass(1min);
  CHECK(host.refusal("no").code == Code::exhausted);
}

TEST_CASE("a new format that could write an issued text is refused, also after another in between") {
  Story host{local("S{yyyy}{MM}{dd}{n:2}")};
  text(host);
  if (GENERATE(false, true)) restart_with(host, local("T{yyyy}-{n}"));
  const char* format = GENERATE("S{yyyy}{MM}{n:4}", "S{n}", "S{yyyy}{dd}{MM}{n:2}", "S2{n}");
  CHECK_THROWS_WITH(restart_with(host, local(format)), says("could write a text"));
}

TEST_CASE("a key can hold any prefix, so only a suffix sets such a format's texts apart") {
  Story host{local(by_key)};
  text(host, "no:a");
  CHECK_THROWS_WITH(restart_with(host, local(cat('Z', by_key))), says("another suffix"));
  restart_with(host, local(cat(by_key, 'Z')));
  CHECK(text(host, "no:a") == "a-260301-2Z");
}

TEST_CASE("counts go on under a new prefix or width, and where an earlier format left off") {
  Story host{local()};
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
  Story host{local()};
  text(host);
  CHECK_THROWS_WITH(restart_with(host, "generators: {no: {type: sequence, start_after: 99999999999999999}}"),
                    says("new name"));
  CHECK_THROWS_WITH(restart_with(host, stored()), says("this host's reach S20260301-001"));
  restart_with(host, stored(by_day, ", start_after: S20260301-001"));
  raise_to(host, "0");
  CHECK(text(host) == "S20260301-002");
}

TEST_CASE("another type's floor does not become a serial's date") {
  Story host{"generators: {no: {type: sequence, start_after: 99999999999999999}}"};
  CHECK_THROWS_WITH(restart_with(host, local()), says("new name"));
}

TEST_CASE("a renamed serial is warned of if it could write the old one's texts") {
  Story host{local()};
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
  CHECK_THROWS_WITH(Story{local(by_day, ", start_after: 500")}, says("like S20261225-123"));
  CHECK_THROWS_WITH(Story{local(by_day, ", start_after: S20620301-500")}, says("max_jump"));
  Story host{local(by_key, ", start_after: any-260301-500")};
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

TEST_CASE("a local serial whose state was lost waits for its last text") {
  Story host{local()};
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
  Story host{local()};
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
  Story host{local()};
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

TEST_CASE("status offers no rewind from a date that is in the store") {
  Story host{stored()};
  raise_to(host, "S20260304-007");
  CHECK_THAT(host.status().problems.at(0).fix, says("another name"));
}

TEST_CASE("a stored serial needs an admin once, and none for a new year or a new key") {
  Story host{stored("{key}/{yyyy}/{n}"), parse_time("2026-12-31T23:59:00Z")};
  CHECK(host.problems() == Codes{"counter_missing"});
  CHECK_THAT(host.refusal("no:a").message, says("idmint raise no --above 0"));
  CHECK_THAT(raise_to(host, "0", "no:a"), says("has not been set up"));
  CHECK(host.store->counters.empty());
  raise_to(host, "0");
  CHECK(text(host, "no:a") == "a/2026/1");
  host.pass(1min);
  CHECK(text(host, "no:a") == "a/2027/1");

  Story late{stored("{key}/{yyyy}/{n}"), parse_time("2026-12-31T23:59:30Z"), host.store};
  CHECK(text(late, "no:a") == "a/2026/33");
  CHECK(text(late, "no:b") == "b/2026/1");
  CHECK((host.problems().empty() && late.problems().empty()));
}

TEST_CASE("a counter that has gone is not made again, even by a host that never saw it") {
  Story first{stored()};
  raise_to(first, GENERATE("0", "S20260301-020"));
  if (GENERATE(false, true)) text(first);
  first.store->counters.erase("no:2026:03:01");
  Story fresh{stored(), noon, first.store};
  CHECK_THAT(fresh.refusal("no").message, says("lost data"));
  CHECK(fresh.problems() == Codes{"counter_lost"});
  SECTION("an admin raises it") {
    raise_to(fresh, "S20260301-100");
    CHECK(text(fresh) == "S20260301-101");
  }
  SECTION("the day ends") {
    fresh.pass(12h);
    CHECK(fresh.problems().empty());
    CHECK(text(fresh) == "S20260302-001");
  }
}

TEST_CASE("a store that is wiped or rolled back stops a serial, also on a host that has issued none") {
  Story first{stored(by_key)};
  raise_to(first, "0");
  const auto backup = GENERATE(false, true) ? first.store->counters : decltype(first.store->counters){};
  CHECK(text(first, "no:a") == "a-260301-1");
  Story idle{stored(by_key), noon, first.store};
  idle.lose_power();
  first.store->counters = backup;
  idle.start();
  CHECK(idle.problems() == Codes{"counter_lost"});
  CHECK_THAT(idle.refusal("no:a").message, says("lost data"));

  // Other hosts carry the witness past what this one saw, and the day ends.
  first.store->counters["no#witness"] = 1000;
  idle.pass(12h);
  idle.crash_and_start();
  CHECK_THAT(idle.refusal("no:a").message, says("lost data"));
}

TEST_CASE("a raise that knows nothing of a serial's loss does not hide it") {
  Story host{stored()};
  raise_to(host, "0");
  text(host);
  host.store->counters.clear();
  CHECK_THAT(raise_to(host, "0"), says("lost data"));
  CHECK_THAT(raise_to(host, "0"), says("N must be above S20260301-000"));
  CHECK(host.store->counters.empty());
  CHECK_THAT(raise_to(host, "S20260301-005"), says("now issues only"));
  CHECK(text(host) > "S20260301-005");
  CHECK(host.problems().empty());
}

TEST_CASE("the raise that sets a serial up hides no loss, on a host that has not used the period") {
  Story busy{stored()};
  raise_to(busy, "0");
  Story idle{stored(), noon, busy.store};
  text(busy);
  SECTION("the store is wiped") {
    busy.store->counters.clear();
    idle.pass(11s);
  }
  SECTION("the counter is lost") { busy.store->counters.erase("no:2026:03:01"); }
  CHECK_THAT(raise_to(idle, "0"), says("lost data"));
  CHECK_THAT(raise_to(idle, "0"), says("lost data"));
  CHECK_THAT(idle.refusal("no").message, says("lost data"));
  raise_to(idle, "40");
  CHECK(text(idle) == "S20260301-041");
}

TEST_CASE("a serial's start_after does not pass for the repair of its counter") {
  Story first{stored(by_day, ", start_after: S20260301-500")};
  raise_to(first, "0");
  text(first);
  first.store->counters.erase("no:2026:03:01");
  Story fresh{stored(by_day, ", start_after: S20260301-500"), noon, first.store};
  CHECK_THAT(fresh.refusal("no").message, says("lost data"));
  CHECK_THAT(raise_to(fresh, "0"), says("with an N above 500"));
}

TEST_CASE("a host sees a rollback within a period before it is asked, and lets an old counter be deleted") {
  Story host{stored()};
  raise_to(host, "0");
  const auto backup = host.store->counters;
  text(host);
  SECTION("a rollback") {
    host.store->counters = backup;
    host.pass(11s);
    CHECK(host.problems() == Codes{"counter_lost"});
  }
  SECTION("the day is over") {
    host.pass(12h);
    host.store->counters.erase("no:2026:03:01");
    host.pass(11s);
    CHECK_FALSE(host.stored_state().counter("no").lost);
  }
}

TEST_CASE("a repair reaches the keys of a running host that never saw the loss") {
  Story admin{stored(by_key, ", segment: 1")};
  raise_to(admin, "0");
  Story other{stored(by_key, ", segment: 1"), noon, admin.store};
  text(other, "no:a");
  const auto backup = GENERATE(false, true) ? admin.store->counters : decltype(admin.store->counters){};
  CHECK(text(admin, "no:a") == "a-260301-2");
  text(admin, "no:b");
  admin.store->counters = backup;
  admin.pass(11s);
  raise_to(admin, "100");
  other.pass(11s);
  CHECK(text(other, "no:a") == "a-260301-101");
}

TEST_CASE("one raise repairs all the keys that were rolled back, though the witness shows no loss") {
  Story host{stored(by_key, ", segment: 1")};
  raise_to(host, "0");
  for (const char* name : {"no:a", "no:b"}) text(host, name);
  const auto backup = host.store->counters;
  for (const char* name : {"no:a", "no:b"}) text(host, name);
  host.store->counters = backup;
  CHECK_THAT(host.refusal("no:a").message, says("lost data"));
  if (GENERATE(false, true)) host.restart();
  CHECK_THAT(raise_to(host, "0"), says("lost data"));
  raise_to(host, "9");
  CHECK(text(host, "no:a") == "a-260301-10");
  CHECK(text(host, "no:b") == "b-260301-10");
}

TEST_CASE("a raise that midnight overtakes leaves the new day alone") {
  Story host{stored(), noon + 12h - 1s};
  raise_to(host, "0");
  host.store_hung = true;
  const core::Ticket ticket = host.send(core::Raise{"no", 500});
  host.step(core::Done{0, host.store->apply(std::exchange(host.effects.jobs, {}).at(0).job)});
  host.pass(1500ms);
  host.store_hung = false;
  host.settle();
  CHECK(std::holds_alternative<core::Confirmation>(host.replies.at(ticket)));
  CHECK(text(host) == "S20260302-001");
}

TEST_CASE("one repair covers every key on new hosts, and keeps a slow clock out of the lost day before") {
  Story first{stored(by_key), noon + 12h - 1s};
  raise_to(first, "0");
  CHECK(text(first, "no:a") == "a-260301-1");
  first.pass(2s);
  CHECK(text(first, "no:a") == "a-260302-1");
  first.store->counters.clear();
  Story admin{stored(by_key), noon + 12h + 1s, first.store};
  raise_to(admin, "a-260302-100");
  Story slow{stored(by_key), noon + 12h - 5s, first.store};
  CHECK(text(slow, "no:a") == "a-260302-101");
}

TEST_CASE("a raise of a serial covers a key on other hosts, though its counter is there already") {
  Story first{stored(by_key)};
  raise_to(first, "0");
  text(first, "no:a");
  raise_to(first, "500");
  Story other{stored(by_key), noon, first.store};
  CHECK(text(other, "no:a") == "a-260301-501");
}

TEST_CASE("a raise that finds the witness gone reports that, and repairs nothing") {
  Story host{stored(by_key)};
  raise_to(host, "0");
  text(host, "no:a");
  host.store->counters.clear();
  CHECK_THAT(raise_to(host, "7"), says("lost data"));
  CHECK(host.store->counters.empty());
}

TEST_CASE("a serial's repair also covers the keys that this host has used") {
  Story host{stored(by_key, ", segment: 1")};
  raise_to(host, "0");
  text(host, "no:a");
  text(host, "no:b");
  const auto backup = host.store->counters;
  for (const char* name : {"no:a", "no:b", "no:b", "no:b", "no:c"}) text(host, name);
  host.store->counters = backup;
  CHECK_THAT(host.refusal("no:a").message, says("lost data"));
  GENERATE(false, true) ? host.restart() : host.pass(11s);
  raise_to(host, "3");
  if (GENERATE(false, true)) host.crash_and_start();
  CHECK(text(host, "no:a") == "a-260301-4");
  CHECK(text(host, "no:b") == "b-260301-5");
  CHECK(text(host, "no:c") == "c-260301-4");
  CHECK(host.problems().empty());
}

TEST_CASE("no counter is made for a key past max_keys") {
  Story host{stored(by_key, ", max_keys: 1")};
  raise_to(host, "0");
  text(host, "no:a");
  const auto before = host.store->counters;
  CHECK(host.refusal("no:b").code == Code::too_many_keys);
  CHECK(host.store->counters == before);
}

TEST_CASE("a store that is lost at any step of making a counter gives no text twice") {
  Story first{stored(by_key)};
  raise_to(first, "0");
  Story second{stored(by_key), noon, first.store};
  const auto backup = first.store->counters;
  second.store_hung = true;
  const core::Ticket ticket = second.send(core::Next{"no:a"});
  for (int steps = GENERATE(2, 3); steps > 0; --steps)
    second.step(core::Done{0, second.store->apply(std::exchange(second.effects.jobs, {}).at(0).job)});
  CHECK(text(first, "no:a") == "a-260301-1");
  first.store->counters = backup;
  second.store_hung = false;
  second.settle();
  CHECK_THAT(std::get<Refusal>(second.replies.at(ticket)).message, says("lost data"));
}

TEST_CASE("many new keys share their jobs, and a locked or refused row holds up only its own") {
  Story host{stored(by_key)};
  raise_to(host, "0");
  host.store->locked.insert("no:7:2026:03:01");
  host.store->refused.insert("no:8:2026:03:01");
  const std::uint64_t calls = host.status().stores.at(0).health.calls;
  host.store_hung = true;
  for (int key = 0; key < 1000; ++key) host.send(core::Next{cat("no:", key)});
  host.store_hung = false;
  host.settle();
  CHECK(host.replies.size() == 999);
  CHECK(std::ranges::count_if(host.replies, [](auto& entry) { return entry.second.index() == 0; }) == 998);
  CHECK(host.status().stores.at(0).health.calls < calls + 25);
  host.store->locked.clear();
  host.pass(10ms);
  CHECK(host.replies.size() == 1000);
}

TEST_CASE("with a segment of 1, two hosts make one row of serials with no gap") {
  Story one{stored(by_day, ", segment: 1")};
  raise_to(one, "0");
  Story other{stored(by_day, ", segment: 1"), noon, one.store};
  for (int count = 1; count < 10; ++count)
    CHECK(text(count % 3 == 0 ? other : one) == cat("S20260301-00", count));
}

}  // namespace
}  // namespace idmint
