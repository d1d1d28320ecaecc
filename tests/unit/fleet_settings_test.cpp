// The settings that a fleet's hosts must agree on, and what release 0.1.0 has left in stores and states.
#include "tests/unit/fleets.hpp"

namespace idmint::fleets {
namespace {

std::string snowflakes_from(int year) {
  return config_of({cat("g: {type: snowflake, epoch: ", year, "-01-01T00:00:00Z}")}, pool());
}

std::string serials_like(const std::string& format, const std::string& more = "") {
  return config_of({cat("g: {type: serial, store: s, format: '", format, "'", more, "}")});
}

std::string sequence_with(const std::string& settings) {
  return config_of({cat("g: {type: sequence, store: s, ", settings, "}")});
}

void check_differs(TestHost& host, const std::string& words) {
  CHECK_THAT(host.refusal("g").message, says("differ from its fleet's") && says(words));
  CHECK(host.problems() == Codes{"settings_differ"});
}

TEST_CASE("a host whose settings differ from the fleet's is refused that generator alone",
          "[fleet settings]") {
  const auto [fleets, own, what] = GENERATE(table<std::string, std::string, std::string>({
      {"type: snowflake", "type: snowflake, layout: 'time:41,sequence:12,node:10'", "layout is"},
      {"type: snowflake, epoch: 2020-01-01T00:00:00Z", "type: snowflake, epoch: 2019-01-01T00:00:00Z",
       "epoch is"},
      {"type: snowflake", "type: snowflake, tick: 2ms", "tick is"},
      {"type: snowflake", "type: sequence, store: s", "type is"},
      {"type: daily, store: s, epoch: 2022-01-01T00:00:00Z",
       "type: daily, store: s, epoch: 2022-01-01T00:00:00Z, utc_offset: '+08:00'", "utc_offset is"},
      {"type: sequence, store: s, start_after: 1",
       "type: sequence, store: s, start_after: 5000, key_format: 'other/{name}'", "key_format is"},
      {"type: serial, store: s, format: 'A{n}'", "type: serial, store: s, format: 'B{n}'", "format is"},
  }));
  CAPTURE(own);
  TwoHosts fleet{config_of({cat("g: {", fleets, "}"), sequence}, pool())};
  fleet.new_id(fleet.a, "g");
  const auto counters = fleet.store.counters;
  TestHost odd{config_of({cat("g: {", own, "}"), sequence}, pool()), fleet.a};
  check_differs(odd, what);
  CHECK_THAT(odd.refused(core::Ready{}), says(what));
  CHECK(fleet.store.counters == counters);
  fleet.new_id(odd);
  fleet.new_id(fleet.a, "g");
}

TEST_CASE("settings that decide no ID may differ", "[fleet settings]") {
  TwoHosts fleet{sequence_with("start_after: 1")};
  TestHost other{sequence_with("segment: 5, max: 1000000, create_keys: true"), fleet.a};
  fleet.new_id(other, "g");
  check_all_is_well(other);
}

TEST_CASE("a layout changes when no other host has the old one, and only to higher IDs", "[fleet settings]") {
  TwoHosts fleet{snowflakes_from(2020)};
  const std::uint64_t last = fleet.a.id("g");
  const bool is_higher = GENERATE(false, true);
  TestHost c{snowflakes_from(is_higher ? 2019 : 2021), fleet.a};
  fleet.a.stop();
  fleet.pass(1s);
  check_differs(c, is_higher ? "idmint pause --fleet g" : "a new name");
  fleet.b.stop();
  fleet.pass(1s);
  if (!is_higher) return check_differs(c, "a new name");
  CHECK(c.id("g") > last);
  check_all_is_well(c);
}

struct NewLayout : TwoHosts {
  NewLayout() : TwoHosts(snowflakes_from(2020)) {}

  void change_under_pause() {
    a.confirmed(core::Pause{"g", true});
    a.stop();
    a.configure(snowflakes_from(2019));
    a.start();
    pass(1s);
    a.confirmed(core::Resume{"g", true});
  }
};

TEST_CASE_METHOD(NewLayout, "settings change during a pause, and hosts with the old ones are then refused",
                 "[fleet settings]") {
  const std::uint64_t last = b.id("g");
  change_under_pause();
  CHECK(a.id("g") > last);
  check_differs(b, "epoch is");

  // Its claim is still good, and only its state says that it may not use it.
  b.store_down = true;
  b.crash_and_start();
  CHECK(b.refusal("g").code == Code::unavailable);

  b.store_down = false;
  b.stop();
  b.configure(snowflakes_from(2019));
  b.start();
  new_id(b, "g");
  check_all_is_well(b);
}

TEST_CASE_METHOD(NewLayout, "a pause that a host has not heard of allows no change", "[fleet settings]") {
  b.store_down = true;
  change_under_pause();
  check_differs(a, "idmint pause --fleet g");
  new_id(b, "g");
}

TEST_CASE_METHOD(NewLayout, "a snowflake with new settings issues nothing until its fleet has agreed",
                 "[fleet settings]") {
  a.kill();
  a.configure(snowflakes_from(2019));
  a.store_down = true;
  a.start();
  CHECK(a.refusal("g").code == Code::unavailable);
}

TEST_CASE_METHOD(NewLayout, "a restore from before a change of settings does not bring the old ones back",
                 "[fleet settings]") {
  const sim::StoreData backup = dump();
  change_under_pause();
  store.go_back_to(backup);
  pass(1s);
  new_id(a, "g");
  check_differs(b, "epoch is");
  TestHost c{yaml, a};
  check_differs(c, "epoch is");
}

TEST_CASE("a sequence gets other store keys only with a start_after above its counter", "[fleet settings]") {
  TwoHosts fleet{sequence_with("start_after: 100, segment: 1")};
  CHECK(fleet.a.ids("g", 10).back() == 110);
  fleet.a.confirmed(core::Pause{"g", true});
  const bool is_above = GENERATE(false, true);
  TestHost c{sequence_with(cat("key_format: 'other/{name}', start_after: ", is_above ? 110 : 109)), fleet.a};
  fleet.pass(1s);
  c.confirmed(core::Resume{"g", true});
  if (!is_above) return check_differs(c, "and to 110 at least");
  CHECK(c.id("g") == 111);
  check_differs(fleet.a, "key_format is");
  CHECK_THAT(fleet.a.refused(core::Raise{"g", 500}), says("differ from its fleet's"));
}

TEST_CASE("a host with the old settings is refused though it has a reserve, and can't bring them back",
          "[fleet settings]") {
  TwoHosts fleet{serials_like("A{n}")};
  fleet.a.id("g");
  fleet.a.confirmed(core::Pause{"g", true});
  TestHost c{serials_like("B{n}"), fleet.a};
  fleet.pass(5s);  // The others must not use the pause to change them back.
  c.confirmed(core::Resume{"g", true});
  c.id("g");
  check_differs(fleet.a, "format is");
  CHECK(fleet.record().rules.generators.at("g").editions.size() == 2);
}

TEST_CASE("a serial's format changes only to one whose texts are new, or whose count goes on",
          "[fleet settings]") {
  TwoHosts fleet{serials_like("A{yy}{n:3}")};
  fleet.a.id("g");
  fleet.a.stop();
  fleet.b.stop();
  const auto [format, more, refusal] = GENERATE(table<std::string, std::string, std::string>({
      {"B{yy}{n:3}", "", ""},
      {"A{n:5}", "", "set the new texts apart"},
      {"A{yy}{n:3}", ", key_format: 'other/{name}:{yyyy}'", "and to A26032 at least"},
      {"A{yy}{n:3}", ", key_format: 'other/{name}:{yyyy}', start_after: A26032", ""},
  }));
  CAPTURE(format, more);
  TestHost c{serials_like(format, more), fleet.a};
  if (!refusal.empty()) return check_differs(c, refusal);
  CHECK(Serial::of(c.id("g")).count == 33);
}

TEST_CASE("one host's start_after holds for the keys that others make", "[fleet settings]") {
  TwoHosts fleet;
  TestHost c{config_of({"seq: {type: sequence, store: s, start_after: 5000}"}), fleet.a};
  fleet.pass(1s);
  CHECK(fleet.new_id(fleet.a, "seq:key") == 5001);
}

// A store with no fleet's record, and a serial that release 0.1.0 set up.
struct Upgraded {
  static constexpr core::Day today = std::chrono::floor<std::chrono::days>(noon);

  Upgraded() { store->counters["no#witness"] = 3; }

  TestHost::Store store = std::make_shared<sim::FakeStore>();
};

TEST_CASE_METHOD(Upgraded, "upgrade: counters go on and new keys are made, with no admin",
                 "[fleet settings]") {
  store->counters["seq"] = 700;
  store->counters["no:a:2026:03:01"] = 40;
  store->counters["no#d20513#a#"] = 1;
  const auto before = store->counters;
  TestHost host{config_of({sequence, serial, "young: {type: sequence, store: s, start_after: 1}"}), noon,
                store};
  CHECK(host.id("seq") == 701);
  CHECK(host.id("seq:key") == 101);
  CHECK(host.id("no:a") == Serial{today, 41}.number());
  CHECK(host.id("no:b") == Serial{today, 1}.number());
  CHECK_THAT(host.refusal("young").message, says("idmint store init s"));
  CHECK(store->counters.size() == before.size() + 2);
  CHECK(store->counters.at("no#witness") == 3);
  CHECK(!host.times_logged("roll call"));
}

TEST_CASE_METHOD(Upgraded, "upgrade: a serial's counter that has only an old mark was lost",
                 "[fleet settings]") {
  store->counters["no#d20513#a#"] = 1;
  TestHost host{config_of({serial}), noon, store};
  CHECK_THAT(host.refusal("no:a").message, says("idmint raise no:a"));
  CHECK(host.problems() == Codes{"counter_missing"});
  host.raise("no:a", 40);
  CHECK(host.id("no:a") == Serial{today, 41}.number());
  CHECK(host.problems().empty());
}

TEST_CASE_METHOD(Upgraded, "upgrade: a serial's old raise still holds for all its keys", "[fleet settings]") {
  const core::Day day = today + std::chrono::days{GENERATE(0, 1)};
  store->counters["no#witness"] = Serial{day, 3}.number();
  store->counters[day == today ? "no:2026:03:01" : "no:2026:03:02"] = 500;
  TestHost host{config_of({serial}), noon + 12h - 4s, store};
  CHECK(host.id("no:a") == Serial{day, 501}.number());
}

// Leaves a host's state as release 0.1.0 would have, with that change.
void upgrade(TestHost& host, const std::function<void(core::Snapshot&)>& change) {
  host.stop();
  host.store->records.clear();
  host.store->marks.clear();
  core::Snapshot state = host.stored_state();
  state.host.fleets.clear();
  change(state);
  disk::StateCopies{host.disk}.replace(state);
  host.start();
}

TEST_CASE("upgrade: the floor that a repair left for a sequence's new keys still holds", "[fleet settings]") {
  TestHost host{config_of({sequence})};
  host.raise("seq", 0);
  host.id("seq:old");
  upgrade(host, [](core::Snapshot& state) { state.other_keys["seq"].floor.highest = 7000; });
  CHECK(host.id("seq:old") == 102);
  CHECK(host.id("seq:new") == 7001);
  check_all_is_well(host);
}

TEST_CASE_METHOD(Upgraded, "upgrade: a loss that was never repaired needs one recover", "[fleet settings]") {
  TestHost host{config_of({sequence, serial}), noon, store};
  host.raise("seq", 0);
  host.id("seq:key");
  const bool is_serials = GENERATE(false, true);
  upgrade(host, [is_serials](core::Snapshot& state) {
    (is_serials ? state.serials.at("no").legacy.lost : state.counter("seq:key").lost) = true;
  });
  if (GENERATE(false, true)) host.crash_and_start();
  check_needs_admin(host, "never repaired");
  host.confirmed(core::Recover{"s", How::skip, incident(host), 1000});
  host.restart();
  CHECK(host.id("seq:key") == 1102);
  check_all_is_well(host);
}

}  // namespace
}  // namespace idmint::fleets
