#include "tests/simulation/fake_store.hpp"

#include "protocol/base/overloaded.hpp"

namespace idmint::sim {
namespace {

std::string without_prefix(const std::string& key) {
  constexpr std::string_view prefix = "counters/";
  return key.substr(key.starts_with(prefix) ? prefix.size() : 0);
}

}  // namespace

core::JobResult FakeStore::apply(const core::Job& job) {
  using core::JobResult;
  return std::visit(Overloaded{
                        [](const core::Probe&) -> JobResult { return core::Healthy{}; },
                        [this](const core::Add& add) -> JobResult {
                          const std::string key = without_prefix(add.key);
                          if (!add.create && !counters.contains(key)) return core::Missing{};
                          const std::uint64_t end = (counters[key] += add.amount) + 1;
                          return core::Segment{end - add.amount, end};
                        },
                        [this](const core::RaiseCounter& raise) -> JobResult {
                          const std::string key = without_prefix(raise.key);
                          if (!raise.create && !counters.contains(key)) return core::Missing{};
                          const std::uint64_t before = counters.contains(key) ? counters[key] + 1 : 0;
                          counters[key] = std::max(counters[key], raise.above);
                          return core::Segment{before, counters[key] + 1};
                        },
                        [this](const core::ListNodes&) -> JobResult {
                          core::Nodes list;
                          for (const auto& [node, record] : nodes) list.push_back(record);
                          return list;
                        },
                        [this](const core::Swap& swap) -> JobResult {
                          const std::uint64_t node = swap.record.node;
                          const auto held = nodes.find(node);
                          if (held == nodes.end() && swap.expected) return core::Nodes{};
                          if (held != nodes.end() && held->second.until != swap.expected)
                            return core::Nodes{held->second};
                          if (held == nodes.end() || held->second.owner != swap.record.owner)
                            owned_from[node] = swap.expected.value_or(UnixMs{});
                          return core::Nodes{nodes[node] = swap.record};
                        },
                    },
                    job);
}

}  // namespace idmint::sim
