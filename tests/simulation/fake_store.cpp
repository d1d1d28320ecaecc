#include "tests/simulation/fake_store.hpp"

#include <algorithm>
#include <utility>

#include "protocol/base/overloaded.hpp"

namespace idmint::sim {
namespace {

constexpr std::string_view counters_prefix = "counters/";

std::string without_prefix(const std::string& key) {
  return key.substr(key.starts_with(counters_prefix) ? counters_prefix.size() : 0);
}

}  // namespace

void FakeStore::cut_off_standby() {
  if (!standby_) standby_ = static_cast<const StoreData&>(*this);
}

void FakeStore::fail_over() {
  if (standby_) go_back_to(StoreData{*standby_});
}

void FakeStore::go_back_to(const StoreData& older, Shows shows) {
  static_cast<StoreData&>(*this) = older;
  standby_.reset();
  if (shows == Shows::identity) server.identity += "'";
  if (shows != Shows::nothing) restart();
}

core::Exchanged FakeStore::apply(const core::Exchange& exchange) {
  has_written_ = false;
  core::JobResult result = run(exchange.job);
  for (const core::RecordSwap& one : exchange.swaps) swap(one);
  ++(has_written_ ? writes : reads);
  if (standby_ && has_written_) return {core::StoreError::no_answer("no standby has answered")};
  return {std::move(result), view(exchange)};
}

void FakeStore::swap(const core::RecordSwap& swap) {
  const auto found = records.find(swap.name);
  if (swap.expected_token != (found != records.end() ? found->second.token : "")) return;
  has_written_ = true;
  if (swap.record) {
    records[swap.name] = *swap.record;
  } else {
    records.erase(swap.name);
  }
}

core::View FakeStore::view(const core::Exchange& exchange) const {
  core::View view{server};
  for (const std::string& name : exchange.reads)
    if (const auto found = records.find(name); found != records.end()) view.records.insert(*found);
  if (exchange.list_prefix == core::mark_prefix) {
    for (const auto& [key, mark] : marks)
      view.records[fmt::format("{}{}{}", core::mark_prefix, counters_prefix, key)] = {
          "", std::to_string(mark + 1)};
  } else if (!exchange.list_prefix.empty()) {
    for (const auto& entry : records)
      if (entry.first.starts_with(exchange.list_prefix)) view.records.insert(entry);
  }
  return view;
}

core::AddResult FakeStore::add(const core::Add& job) {
  const std::string key = without_prefix(job.key);
  if (locked.contains(key)) return core::Locked{};
  if (refused.contains(key)) return core::StoreError::refused("it holds no number; correct it");
  const std::uint64_t before = counters.contains(key) ? counters[key] + 1 : 0;
  const std::uint64_t mark = job.has_mark && marks.contains(key) ? marks[key] + 1 : 0;
  if (!job.create && before == 0 && mark == 0) return core::Missing{};

  has_written_ = true;
  const std::uint64_t first = std::max({before, mark, job.above + 1});
  counters[key] = first + job.amount - 1;
  if (job.has_mark) marks[key] = counters[key];
  return core::Counted{{first, first + job.amount}, before, mark};
}

core::JobResult FakeStore::run(const core::Job& job) {
  using core::JobResult;
  return std::visit(Overloaded{
                        [this](const core::Probe&) -> JobResult { return core::Healthy{risk}; },
                        [this](const core::AddMany& many) -> JobResult {
                          core::Added added;
                          for (const core::Add& one : many.adds) added.push_back(add(one));
                          return added;
                        },
                        [this](const core::ListNodes&) -> JobResult {
                          core::Nodes list;
                          for (const auto& [node, record] : nodes) list.push_back(record);
                          return list;
                        },
                        [this](const core::Swap& swap) -> JobResult {
                          const auto held = nodes.find(swap.record.node);
                          if (held == nodes.end() && swap.expected) return core::Nodes{};
                          if (held != nodes.end() && !swap.applies_to(held->second))
                            return core::Nodes{held->second};
                          has_written_ = true;
                          return core::Nodes{nodes[swap.record.node] = swap.record};
                        },
                        [](const auto&) -> JobResult { return core::Healthy{}; },
                    },
                    job);
}

}  // namespace idmint::sim
