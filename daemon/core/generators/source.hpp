#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "config/config.hpp"
#include "daemon/core/base/outcome.hpp"
#include "daemon/core/base/report.hpp"

namespace idmint::core {

// One named source of IDs. It never calls out and holds no request: after a Wait it is simply asked again.
// `name` is the generator's own, with a key if the generator counts.
class Generator {
 public:
  explicit Generator(config::Generator config) : config_(std::move(config)) {}
  virtual ~Generator() = default;

  [[nodiscard]] const config::Generator& config() const { return config_; }

  // From 1 to `count` IDs. `sharers` requests, this one included, are waiting in its line.
  [[nodiscard]] virtual Take take(const std::string& name, std::uint32_t count, std::size_t sharers) = 0;

  // Gives nothing once all later IDs are sure to be greater than `above`, even after a crash.
  [[nodiscard]] virtual std::optional<Obstacle> raise(const std::string& name, std::uint64_t above) = 0;

  // Writes what a clean stop keeps. Nothing is taken afterwards.
  virtual void stop() {}

  virtual void describe(GeneratorReport& own, Report& report) const = 0;

 private:
  config::Generator config_;
};

}  // namespace idmint::core
