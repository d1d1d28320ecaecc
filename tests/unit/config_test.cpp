#include "config/reader/reader.hpp"
#include "protocol/base/text.hpp"
#include "tests/support/cat.hpp"
#include "tests/unit/catch.hpp"

namespace idmint::config {
namespace {

Config read(std::string_view text, const Overrides& overrides = {}) {
  return parse_config(text, "f.yaml", overrides);
}

std::string as_utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const std::string pair{static_cast<char>(unit / 256), static_cast<char>(unit % 256)};
    bytes += big_endian ? pair : std::string{pair.rbegin(), pair.rend()};
  }
  return bytes;
}

TEST_CASE("an empty config has the defaults, one generator of each type, and no node") {
  const Config config = read(GENERATE("", "# nothing\n", "---\n"));
  CHECK(config.socket == "/run/idmint/idmint.sock");
  CHECK(config.socket_mode == 0660);
  CHECK(!config.node.number);
  REQUIRE(config.generators.size() == 5);
  for (const Generator& generator : config.generators) CHECK(generator.name == name_of(generator.type));
  CHECK(config.generators[0].prefetch == 10ms);
  CHECK(config.generators[1].prefetch == 0ms);
}

TEST_CASE("a mistake is refused with its line") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"node: 1\nsockt: /a", R"(f.yaml:2: unknown key "sockt"; did you mean "socket"?)"},
      {"clock:\n  maxlead: 1s", R"(f.yaml:2: unknown key "maxlead"; did you mean "max_lead"?)"},
      {"generators:\n  a:\n    typ: daily", R"(f.yaml:3: unknown key "typ"; did you mean "type"?)"},
      {"generators:\n  a: {type: snowflak}",
       R"(f.yaml:2: type: "snowflak" is not known; did you mean "snowflake"?)"},
      {"generators:\n  a: {type: uuid7, max: 3}", R"(f.yaml:2: unknown key "max")"},
      {"node: 1\n\nnode: 2", R"(f.yaml:3: the key "node" is repeated from line 1)"},
      {"generators:\n  a: {type: daily}\n  'a': {type: daily}", "f.yaml:3: the key \"a\" is repeated"},
      {"\nnode:\nsocket: /a", "f.yaml:2: node: the value is empty"},
      {"socket: ''", "f.yaml:1: socket: the value is empty"},
      {"generators:\n", "f.yaml:1: generators: the value is empty"},
      {"\nnode: 7abc", R"(f.yaml:2: node: "7abc" is not a whole number)"},
      {"node:\u00A01", "f.yaml:1: a non-breaking space"},
      {"```yaml\nnode: 1\n```\n", "f.yaml:1: a Markdown fence"},
      {"node: 0x10", "f.yaml:1: node:"},
      {"node: [1]", "f.yaml:1: node: expected a single value"},
      {"node: 1\nsocket: \"/a\nstate_dir: /b\n", "f.yaml:2: unclosed quote"},
      {"socket: '/a\nstate_dir: '/b\n", "f.yaml:1: unclosed quote"},
      {"node: 1\n---\nnode: 2", "f.yaml:3: a second YAML document"},
      {",", "f.yaml:1:"},
      {"clock: {max_lead: 1s\nnode: 1", "not valid YAML"},
      {"node: 1\n# caf\xE9\n", "f.yaml:2: the byte \\xe9 is not UTF-8"},
      {"node: -1", "f.yaml:1: node: \"-1\" is not a whole number"},
      {"node: 1024", "f.yaml:1: node 1024 does not fit"},
      {"node: {datacenter: 1, worker: 32}", "worker: \"32\" is not a whole number from 0 to 31"},
      {"generators: {a: {type: sequence, layout: js53}}", R"(unknown key "layout". Known here: )"},
      {"generators: {a: {type: snowflake, layout: time:41,node:10,sequence:12}}", "quotes around a value"},
      {"node: {datacentre: 1, worker: 2}", "did you mean \"datacenter\""},
      {"node: 32\ngenerators: {web: {type: snowflake, layout: js53}}", "from 0 to 31"},
      {"socket_mode: 0999", "not a file mode"},
      {"clock: {max_lead: 250}", "not a duration"},
      {"generators: {a: {type: snowflake, epoch: 1401277473}}", "looks like seconds"},
      {"generators: {a: {type: snowflake, epoch: '2025-01-01T00:00:00'}}", "no offset"},
      {"generators: {a: {type: snowflake, layout: 'sequence:12,time:41'}}", "time field first"},
      {"generators: {a: {type: sequence, increment: 5, offset: 7}}", "greater than the increment"},
      {"generators: {a: {type: daily, increment: 5, offset: 7}}", "greater than the increment"},
      {"generators: {'a:b': {type: sequence}}", "colon"},
      {"generators: {uuid4: {type: sequence}}", "random UUIDs"},
      {"generators: {a: &x {type: daily}, b: {<<: *x}}", "merge keys"},
      {"generators: {a: {type: daily, store: s}}", "there is no store"},
      {"stores: {s: {type: redis, host: h}}\ngenerators: {a: {type: daily, store: s}}", "one epoch"},
      {"stores: {s: {type: redis, host: h}}\ngenerators: {a: {type: sequence, store: s, segment: 0}}",
       "from 1 to"},
      {"generators: {a: {type: sequence, segment: 1}}", "add `store`"},
      {"generators: {a: {type: sequence, create_keys: true}}", "add `store`"},
      {"generators: {a: {type: snowflake, max_rate: 0}}", "from 1 to"},
      {"stores: {s: {type: redis, host: h, heartbeat: 99ms}}", "100ms"},
      {"stores: {s: {type: redis, host: h, heartbeat: 11s}}", "10s"},
      {"stores: {s: {type: redis, host: h, failover: never}}", "lossy, lossless"},
      {"stores: {s: {type: redis, host: h, fleet_table: t}}", "fleet_table"},
      {"stores: {s: {type: mysql, host: h, database: d, fleet_table: a.b}}", "only ASCII letters"},
      {"stores: {s: {type: mysql, host: h, database: d, fleet_table: leaf_alloc}}", "a table of their own"},
      {"stores: {s: {type: redis, host: h}}\nnode: {store: s}", "use etcd, MySQL or PostgreSQL"},
  }));
  CHECK_THROWS_WITH(read(text), says(message));
}

TEST_CASE("a node number is decimal, or made of fields") {
  CHECK(read("node: 010").node.number == 10);
  CHECK(read("node: {worker: 7, datacenter: 1}").node.number == 39);
  CHECK(read("node: {worker: 1, process: 7}\ngenerators: {a: {type: snowflake, layout: discord}}")
            .node.number == 39);
}

TEST_CASE("an override beats the file, and is checked like it") {
  const Config config = read("node: {datacenter: 1, worker: 7}", {.node = Override{"5", "--node"}});
  CHECK(config.node.number == 5);
  CHECK(config.node.origin == "--node");
  CHECK_THROWS_WITH(read("", {.node = Override{"1024", "IDMINT_NODE"}}),
                    says("IDMINT_NODE: node 1024 does not fit"));
}

TEST_CASE("a config reads the same however it was saved") {
  const std::string clean = "node: 39\ngenerators:\n  订单😀: {type: daily, epoch: 2023-01-01T00:00:00Z}\n";
  const std::u16string wide =
      u"node: 39\r\ngenerators:\r\n  订单😀: {type: daily, epoch: 2023-01-01T00:00:00Z}\r\n";
  for (const std::string& text : {
           clean,
           "\xEF\xBB\xBF" + clean,
           "--- # it's ours\n" + clean + "...\n",
           clean + "---\n",
           as_utf16(u"\uFEFF" + wide, false),
           as_utf16(u"\uFEFF" + wide, true),
           as_utf16(wide, false),
           cat("node: '39'\rgenerators:\r  \"订单😀\":\r    type: daily  # don't\r    epoch: 2023-01-01 "
               "00:00:00Z"),
           cat(R"({"node": "39", "generators": {"订单😀": {"type": "daily", "epoch": 1672531200000}}})"),
       }) {
    const Config config = read(text);
    CHECK(config.node.number == 39);
    CHECK(config.generators.at(0).name == "订单😀");
    CHECK(config.generators.at(0).layout.epoch() == UnixMs{1'672'531'200s});
  }
}

TEST_CASE("an alias repeats a value") {
  CHECK(read("generators: {a: &same {type: sequence, max: 9}, b: *same}").generators.at(1).max == 9);
}

TEST_CASE("a config that is huge, deep or circular is refused") {
  CHECK_THROWS_WITH(read("# " + std::string(1U << 20U, 'x')), says("1 MiB"));
  CHECK_THROWS_WITH(read("node: " + std::string(500'000, '[')), says("too deeply"));
  CHECK_THROWS_WITH(read("node: &a [*a]"), says("contains itself"));

  std::string indented;
  std::string bomb = "k0: &k0 [x, x, x, x, x, x, x, x, x]\n";
  std::string chain = "k0: &k0 [x]\n";
  for (std::size_t level = 1; level < 100; ++level) {
    indented += cat(std::string(level, ' '), "k:\n");
    bomb += cat('k', level, ": &k", level, " [", join(std::vector(9, cat("*k", level - 1)), ", "), "]\n");
    chain += cat('k', level, ": &k", level, " [*k", level - 1, "]\n");
  }
  CHECK_THROWS_WITH(read(indented), says("too deeply"));
  CHECK_THROWS_WITH(read(bomb), says("aliases"));
  CHECK_THROWS_WITH(read(chain), says("k0"));
}

}  // namespace
}  // namespace idmint::config
