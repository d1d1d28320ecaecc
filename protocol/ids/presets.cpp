#include "protocol/ids/presets.hpp"

#include <algorithm>
#include <array>

namespace idmint {
namespace {

// Another project's preset has the defaults in its source, and docs/decoding.md names the version.
constexpr auto table = std::to_array<Preset>({
    {"twitter", "time:41,datacenter:5,worker:5,sequence:12", 1ms, 1288834974657ms},
    {"discord", "time:42,worker:5,process:5,sequence:12", 1ms, 1420070400000ms},
    {"instagram", "time:41,shard:13,sequence:10", 1ms, 1314220021721ms},
    {"sonyflake", "time:39,sequence:8,machine:16", 10ms, 1409529600000ms},
    {"js53", "time:41,node:5,sequence:7", 1ms, 1735689600000ms},
    {"daily", "time:31,counter:32", 1s, 1640995200000ms},
    {"mybatis-plus", "time:41,datacenter:5,worker:5,sequence:12", 1ms, 1288834974657ms},
    {"shardingsphere", "time:41,worker:10,sequence:12", 1ms, 1477958400000ms, true},
    {"baidu", "time:28,worker:22,sequence:13", 1s, 1463673600000ms},
    {"yitter", "time:51,worker:6,sequence:6", 1ms, 1582136402000ms},
    {"cosid", "time:41,machine:10,sequence:12", 1ms, 1577203200000ms},
    {"seata", "worker:10,time:41,sequence:12", 1ms, 1588435200000ms},
    {"tsid", "time:42,node:10,counter:12", 1ms, 1577836800000ms},
    {"mastodon", "time:48,sequence:16", 1ms, 0ms},
    {"sonyflake2", "time:39,sequence:8,machine:16", 10ms, 1735689600000ms},
});

}  // namespace

std::span<const Preset> presets() { return table; }

const Preset* find_preset(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &Preset::name);
  return found != table.end() ? found : nullptr;
}

}  // namespace idmint
