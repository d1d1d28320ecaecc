#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "config/config.hpp"
#include "daemon/core/counters/counters.hpp"
#include "daemon/core/generators/floor.hpp"

namespace idmint::core {

// Where a generator's numbers come from. The generator's Form (protocol/ids/form.hpp) turns them into IDs, so
// a source knows nothing of UUIDs or text.
//
// Every source is a cursor on a number line. It only moves up, a durable limit stands ahead of it, and
// nothing at or past the limit is handed out. A restart begins at the limit. So no number is given twice, and
// the engine checks every run against both rules, through bounds().
//
// A source never calls out and holds no request: after a Wait it is simply asked again. `name` is the
// generator's own, with a key if it has counters.
class Source {
 public:
  Source(config::Generator config, Floor floor) : config_(std::move(config)), floor_(std::move(floor)) {}
  virtual ~Source() = default;

  [[nodiscard]] const config::Generator& config() const { return config_; }
  [[nodiscard]] const Floor& floor() const { return floor_; }

  // Gives at least one number, and at most as many as are wanted.
  virtual Outcome<Run> take(const std::string& name, const Want& want) = 0;

  // Why take() would give nothing for the generator's own name, without a wait for more than a moment.
  [[nodiscard]] virtual std::optional<Refusal> obstacle() { return std::nullopt; }

  // For the run that take() has just given.
  [[nodiscard]] virtual RunBounds bounds(const std::string& name) = 0;

  // Succeeds once all later numbers are sure to be greater than `above`, even after a crash.
  virtual Outcome<Raised> raise(const std::string& name, std::uint64_t above, RaiseProgress& progress) = 0;

  // What may be lent of the cursor as it stands, if anything. Borrowers have taken up to `last` of an offer
  // when skip_past() is called.
  [[nodiscard]] virtual std::optional<Offer> offer(const std::string& /*name*/) { return std::nullopt; }
  virtual void skip_past(const std::string& /*name*/, CursorPosition /*last*/) {}

  // Dates no later number before `time`.
  virtual void skip_until(UnixMs /*time*/) {}

  // Writes what a clean stop keeps. Nothing is taken afterwards.
  virtual void stop() {}

  // Goes on where `old` stopped at a reload. It is of the same class, and its numbers mean the same.
  virtual void take_over(Source& /*old*/) {}

  virtual void describe(GeneratorReport& own, Report& report) const = 0;

 protected:
  Floor& edit_floor() { return floor_; }

 private:
  config::Generator config_;
  Floor floor_;
};

}  // namespace idmint::core
