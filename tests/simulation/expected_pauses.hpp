#pragma once

#include <set>
#include <string>

#include "daemon/core/events.hpp"

namespace idmint::sim {

// The generators of one host that must issue nothing: their pause was confirmed, and no resume that could end
// it has been sent. A crash changes nothing here.
class ExpectedPauses {
 public:
  void on_asked(core::Ticket ticket, const core::Request& request) {
    if (std::holds_alternative<core::Pause>(request) && resuming_.empty()) pausing_.insert(ticket);
    const auto* resume = std::get_if<core::Resume>(&request);
    if (resume == nullptr) return;
    resuming_.insert(ticket);
    pausing_.clear();
    std::erase_if(paused_,
                  [&](const std::string& name) { return resume->name.empty() || name == resume->name; });
  }

  void on_confirmed(core::Ticket ticket, const core::Request& request, const config::Config& config) {
    if (!pausing_.contains(ticket)) return;
    const std::string& name = std::get<core::Pause>(request).name;
    // "own" may be out of the config when a pause of all is split up.
    for (const config::Generator& generator : config.generators)
      if (name.empty() ? generator.name != "own" : generator.name == name) paused_.insert(generator.name);
  }

  // The request can have no more effect.
  void on_ended(core::Ticket ticket) { resuming_.erase(ticket); }

  [[nodiscard]] bool contains(const std::string& generator) const { return paused_.contains(generator); }

 private:
  std::set<std::string> paused_;
  std::set<core::Ticket> pausing_;  // Only those that no resume has overlapped.
  std::set<core::Ticket> resuming_;
};

}  // namespace idmint::sim
