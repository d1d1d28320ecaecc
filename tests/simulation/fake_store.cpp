#include "tests/simulation/fake_store.hpp"

#include <algorithm>
#include <utility>

#include "daemon/core/nodes/claim_token.hpp"
#include "protocol/base/overloaded.hpp"

namespace idmint::sim {
namespace {

// A host that died before it saved its mark comes back as a new owner, and the record forgets the old one.
bool is_same_owner(const core::NodeRecord& old, const core::NodeRecord& next) {
  const auto mark = [](const core::NodeRecord& record) {
    return core::ClaimToken::read(record.token).value_or(core::ClaimToken{}).mark;
  };
  return old.owner == next.owner && mark(old) == mark(next);
}

std::string without_prefix(const std::string& key) {
  constexpr std::string_view prefix = "counters/";
  return key.substr(key.starts_with(prefix) ? prefix.size() : 0);
}

// By the rules of jobs.hpp, each Segment comes of a write.
bool has_segment(const core::JobResult& result) {
  const auto is_segment = [](const auto& given) { return std::holds_alternative<core::Segment>(given); };
  if (const auto* added = std::get_if<core::Added>(&result)) return std::ranges::any_of(*added, is_segment);
  return is_segment(result);
}

}  // namespace

void FakeStore::cut_off_standby() {
  if (!standby_) standby_ = static_cast<const StoreData&>(*this);
}

void FakeStore::fail_over() {
  if (standby_) static_cast<StoreData&>(*this) = *std::exchange(standby_, std::nullopt);
}

core::JobResult FakeStore::apply(const core::Job& job) {
  const auto* swap = std::get_if<core::Swap>(&job);
  const bool swaps = swap != nullptr && applies(*swap);
  core::JobResult result = run(job);
  if (standby_ && (swaps || has_segment(result)))
    return core::StoreError::no_answer("no standby has answered");
  return result;
}

bool FakeStore::applies(const core::Swap& swap) const {
  const auto held = nodes.find(swap.record.node);
  return held != nodes.end() ? swap.applies_to(held->second) : !swap.expected;
}

core::AddResult FakeStore::add(const core::Add& job) {
  const std::string key = without_prefix(job.key);
  if (locked.contains(key)) return core::Locked{};
  if (refused.contains(key)) return core::StoreError::refused("it holds no number; correct it");
  if (!job.create && !counters.contains(key)) return core::Missing{};
  const std::uint64_t end = (counters.try_emplace(key, job.create_above).first->second += job.amount) + 1;
  return core::Segment{end - job.amount, end};
}

core::JobResult FakeStore::run(const core::Job& job) {
  using core::JobResult;
  return std::visit(Overloaded{
                        [](const core::Probe&) -> JobResult { return core::Healthy{}; },
                        [this](const core::AddMany& many) -> JobResult {
                          core::Added added;
                          for (const core::Add& one : many.adds) added.push_back(add(one));
                          return added;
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
                          if (!applies(swap))
                            return held != nodes.end() ? core::Nodes{held->second} : core::Nodes{};
                          if (held == nodes.end() || !is_same_owner(held->second, swap.record))
                            owned_from[node] = swap.expected.value_or(UnixMs{});
                          return core::Nodes{nodes[node] = swap.record};
                        },
                    },
                    job);
}

}  // namespace idmint::sim
