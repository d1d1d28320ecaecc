#include "tests/simulation/fake_store.hpp"

#include "daemon/stores/store.hpp"
#include "protocol/base/overloaded.hpp"

namespace idmint::sim {

core::JobResult FakeStore::apply(const core::Job& job) {
  using core::JobResult;
  return std::visit(Overloaded{
                        [](const core::Probe&) -> JobResult { return core::Healthy{}; },
                        [this](const core::Add& add) -> JobResult {
                          const std::string tag = stores::counter_tag(add.counter);
                          if (!add.counter.day && !counters.contains(tag)) return core::Missing{};
                          const std::uint64_t end = (counters[tag] += add.amount) + 1;
                          return core::Segment{end - add.amount, end};
                        },
                        [this](const core::RaiseCounter& raise) -> JobResult {
                          std::uint64_t& value = counters[stores::counter_tag(raise.counter)];
                          value = std::max(value, raise.above);
                          return core::Segment{value + 1, value + 1};
                        },
                        [this](const core::ListNodes&) -> JobResult {
                          core::Nodes list;
                          for (const auto& [node, record] : nodes) list.push_back(record);
                          return list;
                        },
                        [this](const core::Swap& swap) -> JobResult {
                          const auto held = nodes.find(swap.record.node);
                          if (held == nodes.end() && swap.expected) return core::Nodes{};
                          if (held != nodes.end() && held->second.until != swap.expected)
                            return core::Nodes{held->second};
                          return core::Nodes{nodes[swap.record.node] = swap.record};
                        },
                    },
                    job);
}

}  // namespace idmint::sim
