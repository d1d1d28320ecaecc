#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "daemon/runtime/driver.hpp"
#include "daemon/server/login.hpp"

namespace idmint::server {

struct ConfigFiles {
  config::Config config;
  std::vector<core::Finding> warnings;  // those that don't depend on the state
};

// Reads the config's files, with the flags and the environment of the start. It may block, and throws
// BadInput. It is empty if the config came from something that can be read only once, such as a pipe.
using ReadConfig = std::function<ConfigFiles(const config::Config& running)>;

// Carries out reloads, one at a time, and knows whether the files differ from what runs.
//
// Only the event loop's thread calls it. Files are read on another, so a frozen disk under them holds up only
// reloads.
class Reloader {
 public:
  // For what the server keeps of the config.
  using OnApplied = std::function<void(const config::Config&, const Login&)>;

  Reloader(const config::Config& running, ReadConfig read, runtime::Driver& driver, OnApplied on_applied)
      : running_(std::make_shared<config::Config>(running)),
        read_(std::move(read)),
        driver_(driver),
        on_applied_(std::move(on_applied)) {}

  // Gives the round that will read the files as they are from now on. All who ask during one round share the
  // next. The engine hears of each round's outcome.
  std::uint64_t reload();

  // Compares the files with what runs. A status waits for that while is_comparing(), which is at most 200 ms.
  void compare_files();
  [[nodiscard]] bool is_comparing() const { return wake() != core::never; }
  [[nodiscard]] core::BootMs wake() const;
  [[nodiscard]] const std::optional<core::Finding>& config_changed() const { return config_changed_; }

  void stop() { stopping_ = true; }

 private:
  struct Prepared;

  void begin_round();
  void replace_engine(const std::shared_ptr<Prepared>& prepared);
  void apply(const Prepared& prepared, const core::ReloadCheck& check);
  void refuse(const std::string& reason);
  void end_round(bool applied, const std::string& message);

  std::shared_ptr<const config::Config> running_;
  const ReadConfig read_;
  runtime::Driver& driver_;
  OnApplied on_applied_;

  std::uint64_t rounds_ended_ = 0;
  std::uint64_t rounds_wanted_ = 0;  // One is under way while this is the greater.
  bool stopping_ = false;

  std::optional<core::BootMs> comparison_deadline_;  // set while a comparison is under way
  std::optional<core::Finding> config_changed_;
  std::string last_reload_refusal_;  // why the last reload's config did not fit the state, if so
};

}  // namespace idmint::server
