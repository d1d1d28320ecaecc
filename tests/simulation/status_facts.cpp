#include "tests/simulation/status_facts.hpp"

#include <algorithm>
#include <iterator>

#include "protocol/base/text.hpp"
#include "tests/simulation/checker.hpp"

namespace idmint::sim {
namespace {

// The engine facts this at once, and after all that was due.
std::string readiness(Machine& machine, const std::string& name) {
  constexpr core::Ticket ticket = ~core::Ticket{0};
  machine.step(core::Asked{ticket, core::Ready{{name}}});
  std::vector<core::Answer>& given = machine.effects.answers;
  const auto own = std::ranges::find(given, ticket, &core::Answer::ticket);
  if (own == given.end()) throw Violation("a probe had to wait");
  const auto* refusal = std::get_if<Refusal>(&own->reply);
  std::string answer = refusal != nullptr ? refusal->message : name + " is ready";
  given.erase(own);
  return answer;
}

void add_generator(const core::GeneratorReport& own, StatusFacts& facts) {
  const std::string& name = own.config.name;
  facts.insert(fmt::format("{} has issued {}, above {}", name, own.issued, own.floor.value_or(0)));
  if (!own.counters) return;
  const core::CounterReport& counters = *own.counters;
  facts.insert(fmt::format("{} has {} keys, and {} IDs in reserve for {} ms", name, counters.keys,
                           counters.reserve.value_or(0), counters.reserve_lasts.value_or(0ms).count()));
  for (const auto& [counter, position] : counters.positions)
    facts.insert(fmt::format("{} is at {}", counter, position));
}

}  // namespace

StatusFacts status_facts_of(Machine& machine) {
  StatusFacts facts;
  for (const config::Generator& generator : machine.config.generators)
    facts.insert(readiness(machine, generator.name));
  const core::Report report = machine.report();
  for (const core::Finding& problem : report.problems) facts.insert("problem: " + problem.text());
  for (const core::Finding& warning : report.warnings) facts.insert("warning: " + warning.text());
  for (const core::GeneratorReport& own : report.generators) add_generator(own, facts);
  facts.insert(
      fmt::format("the time is {}, and the lead {} ms", format_time(report.now), report.lead.count()));
  if (report.node)
    facts.insert(
        fmt::format("node {} until {}", *report.node, format_time(report.claim_until.value_or(UnixMs{}))));
  return facts;
}

void check_reload_changed_nothing(const StatusFacts& before, const StatusFacts& after) {
  if (before == after) return;
  const auto only_in = [](const StatusFacts& these, const StatusFacts& others) {
    StatusFacts only;
    std::ranges::set_difference(these, others, std::inserter(only, only.end()));
    return join(only, " | ");
  };
  throw Violation(fmt::format("a reload of the same config changed [{}] to [{}]", only_in(before, after),
                              only_in(after, before)));
}

}  // namespace idmint::sim
