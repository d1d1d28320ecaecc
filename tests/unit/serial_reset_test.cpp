// Serials with a fiscal year or a `reset`, and changes of those settings.
#include <random>
#include <set>

#include "tests/unit/borrowers.hpp"
#include "tests/unit/fleets.hpp"
#include "tests/unit/serials.hpp"

namespace idmint::serials {
namespace {

constexpr const char* by_month = "C{yy}{MM}-{n}";
constexpr const char* by_month_and_key = "{key}-{yy}{MM}-{n}";
constexpr const char* yearly = ", reset: year";
constexpr const char* from_april = ", year_starts: 04-01";

constexpr UnixMs end_of_march = noon + 31 * 24h - 12h - 1min;

TEST_CASE("a count starts again when its period ends, whatever else its text shows", "[reset]") {
  const auto [format, more, edge, before,
              after] = GENERATE(table<std::string, std::string, std::string, std::string, std::string>({
      {"INV/{fy:2}-{fy+1:2}/{n:5}", from_april, "2027-01-01T00:00:00Z", "INV/26-27/00002", "INV/26-27/00003"},
      {"INV/{fy:2}-{fy+1:2}/{n:5}", cat(from_april, ", zone: Asia/Kolkata"), "2027-03-31T18:30:00Z",
       "INV/26-27/00002", "INV/27-28/00001"},
      {"FY{fy+1}-{n}", ", year_starts: 10-01", "2026-10-01T00:00:00Z", "FY2026-2", "FY2027-1"},
      {"{fy}-{n}", "", "2027-01-01T00:00:00Z", "2026-2", "2027-1"},
      {"{fy}-{n}", ", year_starts: 03-01", "2028-03-01T00:00:00Z", "2027-2", "2028-1"},
      {by_month, yearly, "2027-02-01T00:00:00Z", "C2701-2", "C2702-3"},
      {by_month, yearly, "2027-01-01T00:00:00Z", "C2612-2", "C2701-1"},
      {by_month, cat(yearly, from_april), "2027-01-01T00:00:00Z", "C2612-2", "C2701-3"},
      {by_month, cat(yearly, from_april), "2027-04-01T00:00:00Z", "C2703-2", "C2704-1"},
      {by_month, ", reset: never", "2027-01-01T00:00:00Z", "C2612-2", "C2701-3"},
      {"{fy}/{MM}/{n}", from_april, "2027-01-01T00:00:00Z", "2026/12/2", "2026/01/1"},
      {"{fy}/{yyyy}/{n}", ", year_starts: 04-06", "2027-01-01T00:00:00Z", "2026/2026/2", "2026/2027/3"},
      {"{yy}{MM}{dd}-{n}", cat(yearly, ", year_starts: 04-06"), "2027-04-06T00:00:00Z", "270405-2",
       "270406-1"},
      {"{yy}{MM}{dd}-{n}", ", reset: month", "2027-04-06T00:00:00Z", "270405-2", "270406-3"},
  }));
  CAPTURE(format, more);
  TestHost host{local(format, more), parse_time(edge) - 10s};
  text(host);
  host.pass(parse_time(edge) - 1ms - host.now.wall);
  CHECK(text(host) == before);
  host.pass(1ms);
  CHECK(text(host) == after);
  CHECK(host.problems().empty());
}

TEST_CASE("settings under which a text would not name its period are refused, with the fix", "[reset]") {
  const auto [format, more, reason] = GENERATE(table<std::string, std::string, std::string>({
      {"{n}", yearly, "add {yyyy} or {fy}"},
      {"{fy}-{n}", ", reset: month", "add {MM}"},
      {by_month, ", reset: day", "add {dd}"},
      {by_month, ", reset: week", "never, year, month, day"},
      {"{yyyy}-{n}", from_april, "write {fy}"},
      {by_month, from_april, "no effect"},
      {"{n}", from_april, "no effect"},
      {by_month, cat(yearly, ", year_starts: 04-06"), "splits a month"},
      {"{fy}{MM}-{n}", ", year_starts: 04-06", "splits a month"},
      {"{fy}-{n}", ", year_starts: 02-29", "no 29 February"},
      {"{fy}-{n}", ", year_starts: 04/01", "write 1 April as"},
      {"{fy}-{n}", ", year_starts: 31-03", "write 1 April as"},
      {"{fy}-{n}", ", year_starts: 2026-04-01", "write 1 April as"},
      {"{fy}-{n}", ", year_starts: 4", "write 1 April as"},
      {"{fy}-{n}{reset:never}{year_starts:04-01}", "", "not a placeholder"},
  }));
  CHECK_THROWS_WITH(TestHost{local(format, more)}, says("idmint.yaml:1") && says(reason));
}

TEST_CASE("the start of a year may be written in several ways", "[reset]") {
  const TestHost host{
      local("{fy}-{n}", cat(", year_starts: ", GENERATE("'04-01'", "04-01", "4-1", "--04-01")))};
  CHECK(host.config.generators.front().serial().year_starts() == std::chrono::April / 1);
}

TEST_CASE("two digits of the next fiscal year never come round again", "[reset]") {
  TestHost host{local("{fy+1:2}-{n}", from_april), parse_time("2099-03-31T23:59:00Z")};
  CHECK(text(host) == "99-1");
  host.pass(1min);
  CHECK(host.refusal("no").code == Code::exhausted);
}

TEST_CASE("start_after and raise hold for every key until the period ends", "[reset]") {
  const std::string more = cat(yearly, ", start_after: any-2602-500");
  TestHost host{GENERATE(false, true) ? stored(by_month_and_key, more) : local(by_month_and_key, more),
                end_of_march};
  raise_to(host, "0");
  CHECK(text(host, "no:a") == "a-2603-501");
  host.step_clock(1min);
  CHECK(text(host, "no:b") == "b-2604-501");
  raise_to(host, GENERATE("any-2601-700", "700"));
  raise_to(host, GENERATE("d-2601-800", "800"), "no:d");
  raise_to(host, "any-2512-900");
  raise_to(host, "any-2604-5");
  host.restart();
  CHECK(text(host, "no:c") == "c-2604-701");
  CHECK(std::stoi(text(host, "no:d").substr(7)) > 800);
}

TEST_CASE("a raise to a later date of the period moves the date of every host", "[reset]") {
  fleets::TwoHosts fleet{stored("{yy}{MM}{dd}-{n}", yearly)};
  raise_to(fleet.a, "260302-500");
  CHECK(text(fleet.b) == "260302-501");
}

TEST_CASE("a local serial goes on above its last text when reset changes, and changes back", "[reset]") {
  TestHost host{local(by_month), end_of_march};
  CHECK(text(host) == "C2603-1");
  restart_with(host, local(by_month, yearly));
  CHECK(text(host) == "C2603-2");
  host.step_clock(1min);
  CHECK(text(host) == "C2604-3");
  host.step_clock(-1h);
  restart_with(host, local(by_month));
  CHECK(text(host) == "C2604-4");
}

TEST_CASE("a local serial may go from calendar years to fiscal ones", "[reset]") {
  TestHost host{local("I{yyyy}-{n}"), end_of_march};
  CHECK(text(host) == "I2026-1");
  SECTION("a year that it has shown goes on") {
    restart_with(host, local("I{fy}-{n:2}", from_april));
    CHECK(text(host) == "I2026-02");
    host.step_clock(-1h);
    CHECK(host.problems() == Codes{"date_ahead"});
    host.step_clock(2h);
    CHECK(text(host) == "I2026-03");
    CHECK(host.problems().empty());
  }
  SECTION("a new year starts from 1") {
    restart_with(host, local("I{fy+1}-{n}", from_april));
    CHECK(text(host) == "I2026-2");
    host.step_clock(1min);
    CHECK(text(host) == "I2027-1");
    restart_with(host, local("I{yyyy}-{n}"));
    CHECK(text(host) == "I2027-2");
  }
}

TEST_CASE("a change that puts texts in another order needs a new prefix", "[reset]") {
  TestHost host{local("{fy}{MM}-{n}", from_april)};
  CHECK(text(host) == "202503-1");
  CHECK_THROWS_WITH(restart_with(host, GENERATE(local("{fy}{MM}-{n}"), local("{yyyy}{MM}-{n}"))),
                    says("year_starts 04-01") && says("another prefix"));
  restart_with(host, local("N{fy}{MM}-{n}"));
  CHECK(text(host) == "N202603-1");
}

TEST_CASE("a date is on the disk before its first text is issued, though counts are ready", "[reset]") {
  TestHost host{local(by_month, yearly), end_of_march + 59s};
  text(host);
  host.pass(500ms);
  host.disk_frozen = true;
  host.pass(600ms);
  const core::Ticket ticket = host.send(core::Next{"no"});
  CHECK(!host.replies.contains(ticket));
  host.disk_frozen = false;
  host.settle();
  CHECK(Serial::of(std::get<Grant>(host.replies.at(ticket)).run.first).date == end_of_march + 1min);
}

TEST_CASE("borrowers use no count twice when the month in the text changes", "[reset]") {
  TestHost host{local(by_month_and_key, yearly), end_of_march + 50s};
  std::vector<borrowers::Borrower> all;
  for (const char* name : {"no:a", "no:b"}) all.emplace_back(host, name).abilities = borrowers::of_any_key;
  for (std::uint64_t count = 1; count <= 200; ++count, host.pass(100ms)) {
    const core::Day date = host.config.generators.front().date_at(host.now.wall);
    for (borrowers::Borrower& borrower : all) REQUIRE(borrower.id() == Serial{date, count}.number());
  }
  CHECK(host.status().loans.at(0).taken > 100);
}

TEST_CASE("a renamed serial is told its start_after in its own kind of year", "[reset]") {
  TestHost host{local("I{yyyy}-{n}")};
  text(host);
  restart_with(host,
               "generators: {new: {type: serial, format: 'I{fy}-{n}', year_starts: 02-01, scope: host}}");
  CHECK_THAT(host.refusal("new").message, says("start_after: I2026-1"));
}

TEST_CASE("no start_after lets a renamed serial put the old one's texts in another order", "[reset]") {
  TestHost host{local("I{yyyy}{MM}-{n}"), parse_time("2026-12-20T00:00:00Z")};
  CHECK(text(host) == "I202612-1");
  if (GENERATE(false, true)) restart_with(host, local("J{yyyy}{MM}-{n}"));
  // In January it would write I202601.
  const std::string rest = "{fy}{MM}-{n}', year_starts: 04-01, scope: host";
  restart_with(host, cat("generators: {new: {type: serial, format: 'I", rest, ", start_after: I202612-9}}"));
  CHECK_THAT(host.refusal("new").message, says("another prefix"));
  restart_with(host, cat("generators: {new: {type: serial, format: 'N", rest, "}}"));
  CHECK(text(host, "new") == "N202612-10");
}

TEST_CASE("a stored serial keeps its prefix under a new name, with the start_after that it is told",
          "[reset]") {
  TestHost host{stored(by_month)};
  raise_to(host, "0");
  CHECK(text(host) == "C2603-1");
  const auto rename = [&](const char* start_after) {
    restart_with(host, cat(store_line, "generators: {new: {type: serial, store: s, format: '", by_month, "'",
                           yearly, ", start_after: ", start_after, "}}"));
  };
  rename("C2603-1");
  CHECK_THAT(host.refusal("new").message, says("at least C2603-32"));
  rename("C2603-32");
  CHECK(text(host, "new") == "C2603-33");
}

TEST_CASE("a start_after that has been passed may stay when the year changes its kind", "[reset]") {
  const std::string start = ", start_after: I2026-5";
  CHECK_THROWS_WITH(TestHost{local("I{fy}-{n}", from_april + start)}, says("wait until then"));
  TestHost host{local("I{yyyy}-{n}", start)};
  CHECK(text(host) == "I2026-6");
  restart_with(host, local("I{fy}-{n}", from_april + start));
  CHECK(text(host) == "I2026-7");
}

TEST_CASE("a start_after does not let a stored serial take a reset that its fleet would refuse", "[reset]") {
  TestHost host{stored(by_month)};
  raise_to(host, "0");
  text(host);
  const std::string changed = stored(by_month, cat(yearly, ", start_after: C2603-100"));
  SECTION("the host refuses it") { CHECK_THROWS_WITH(restart_with(host, changed), says("store can't tell")); }
  SECTION("a new host can go back") {
    TestHost fresh{changed, host};
    CHECK_THAT(fresh.refusal("no").message, says("differ from its fleet's"));
    restart_with(fresh, stored(by_month));
    CHECK(text(fresh) == "C2603-101");
  }
}

TEST_CASE("a stored serial's reset and year_starts change only with new texts", "[reset]") {
  const auto [format, before, after] = GENERATE(table<std::string, std::string, std::string>({
      {by_month, "", yearly},
      {by_month, yearly, ""},
      {by_month, yearly, cat(yearly, from_april)},
      {"C{fy}-{n}", from_april, ""},
  }));
  fleets::TwoHosts fleet{stored(format, before)};
  text(fleet.a);
  CHECK_THROWS_WITH(restart_with(fleet.a, stored(format, after)),
                    says("store can't tell") && says("another prefix"));
  fleet.b.stop();
  {
    TestHost fresh{stored(format, after), fleet.a};
    CHECK_THAT(fresh.refusal("no").message, says("differ from its fleet's") && says("another prefix"));
    fresh.stop();
  }
  restart_with(fleet.a, stored("N" + format, after));
  CHECK(text(fleet.a).starts_with("NC"));
}

TEST_CASE("a new host that was refused for its year_starts goes on once that is corrected", "[reset]") {
  const std::string format = GENERATE("{fy}-{n}", "{fy}{MM}-{n}");
  fleets::TwoHosts fleet{stored(format, from_april)};
  text(fleet.a);
  TestHost fresh{local("{n}"), fleet.a};
  fresh.stop();
  fresh.configure(stored(format));
  fresh.init(std::nullopt);
  fresh.store_hung = true;
  fresh.start();
  fleets::must_wait(fresh, "no");
  fresh.store_hung = false;
  CHECK_THAT(fresh.refusal("no").message, says("differ from its fleet's"));
  restart_with(fresh, stored(format, from_april));
  CHECK_THAT(text(fresh), says("2025") && says("-33"));
}

TEST_CASE("a stored serial that release 0.1.0 has set up takes no reset, and can go back", "[reset]") {
  const TestHost::Store store = TestHost::open_store();
  store->counters["no#witness"] = 3;
  store->counters["no:2026:03"] = 40;
  TestHost host{stored(by_month, GENERATE(false, true) ? yearly : ""), noon, store};
  host.pass(1s);
  restart_with(host, stored(cat('N', by_month), yearly));
  CHECK_THAT(host.refusal("no").message, says("release 0.1.0") && says("new name"));
  CHECK(host.problems() == Codes{"settings_differ"});
  restart_with(host, stored(by_month));
  CHECK(text(host) == "C2603-41");
}

TEST_CASE("recover --highest takes a text of any month for its year's counter", "[reset]") {
  fleets::TwoHosts fleet{stored(by_month, cat(yearly, from_april))};
  fleet.store.go_back_to({});
  fleet.pass(fleets::wait_for_missing);
  fleet.a.confirmed(core::Recover{
      "s", fleets::How::highest_last, fleets::incident(fleet.a), 0, {{"no", "C2511-5000"}}, {"no"}});
  CHECK(text(fleet.b) == "C2603-5001");
}

TEST_CASE("after recover --highest, no host writes an earlier date than the highest text has", "[reset]") {
  // Another host may have had a higher count on that earlier date.
  fleets::TwoHosts fleet{stored("C{yy}{MM}{dd}-{n}", yearly)};
  fleet.store.go_back_to({});
  fleet.pass(fleets::wait_for_missing);
  const auto request = [&](fleets::How how, const char* id) {
    return core::Recover{"s", how, fleets::incident(fleet.a), 0, {{"no", id}}, {"no"}};
  };
  CHECK_THAT(fleet.a.refused(request(fleets::How::highest_last, "C261224-500")), says("max_jump ahead"));
  const bool is_in_parts = GENERATE(false, true);
  if (is_in_parts) fleet.a.confirmed(request(fleets::How::highest_part, "C260302-500"));
  fleet.a.confirmed(request(fleets::How::highest_last, is_in_parts ? "0" : "C260302-500"));
  CHECK(text(fleet.b) == "C260302-501");
}

// Most of these can write each other's texts.
std::string any_settings(std::mt19937& random, const std::string& key, bool is_stored) {
  const auto pick = [&random](std::initializer_list<const char*> choices) {
    return *(choices.begin() + random() % choices.size());
  };
  const std::string format = cat(pick({"A", "A", "A", "B"}), key,
                                 key.empty() ? pick({"{yyyy}", "{fy}", "{fy+1}", "{fy}{yy}"})
                                             : pick({"{yy}{MM}", "{yy}{MM}", "{fy:2}{MM}", "{yy}{MM}{dd}"}),
                                 pick({"-{n}", "-{n:2}"}));
  const std::string more = cat(pick({"", ", reset: month", yearly, yearly, ", reset: never"}),
                               pick({"", "", from_april, ", year_starts: 03-01", ", year_starts: 04-03"}),
                               pick({"", ", zone: '+14:00'", ", zone: '-12:00'"}));
  return is_stored ? stored(format, more) : local(format, more);
}

TEST_CASE("no text repeats, however the settings and the date change", "[reset]") {
  const bool is_stored = GENERATE(false, true);
  std::size_t changes = 0;
  std::size_t issued = 0;
  for (unsigned seed = 0; seed < (is_stored ? 20U : 100U); ++seed) {
    CAPTURE(is_stored, seed);
    std::mt19937 random{seed};
    const std::string key = seed % 2 == 0 ? "" : "{key}/";
    const std::string first = cat("Z", key, "{n}");
    std::string yaml = is_stored ? stored(first) : local(first);
    std::optional<TestHost> host{std::in_place, yaml, end_of_march - 24h};
    raise_to(*host, "0");
    std::set<std::string> texts;
    for (int step = 0; step < 40; ++step) {
      host->step_clock(std::chrono::hours{random() % 100} - 48h);
      if (random() % 4 == 0) host->crash_and_start();
      const std::string next = any_settings(random, key, is_stored);
      try {
        if (is_stored && random() % 2 == 0) {
          // A new host knows only what the store does.
          host->stop();
          host.emplace(yaml, UnixMs{host->now.wall}, TestHost::Store{host->store});
        }
        restart_with(*host, next);
        yaml = next;
        ++changes;
      } catch (const BadInput&) {
        restart_with(*host, yaml);
      }
      for (unsigned asked = random() % 4; asked > 0; --asked) {
        const std::string name = key.empty() ? "no" : cat("no:k", random() % 2);
        const core::Reply reply = host->ask(core::Next{name});
        const auto* grant = std::get_if<Grant>(&reply);
        if (grant == nullptr) break;  // The fleet has refused the settings.
        const std::string written =
            host->config.generators.front().show(grant->run.first, split_name(name).key);
        CAPTURE(yaml, written);
        REQUIRE(texts.insert(written).second);
      }
    }
    issued += texts.size();
  }
  CHECK(changes > 100);
  CHECK(issued > 200);
}

}  // namespace
}  // namespace idmint::serials
