#include "daemon/stores/store.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "config/password_path.hpp"
#include "protocol/base/assert.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"

namespace idmint::stores {
namespace {

constexpr std::string_view check_path = "; check the path, and that the daemon's user may read it";

std::string password_of(const config::Store& config) {
  const std::string path = config::password_path(config.password_file, config.password_credential);
  if (path.empty()) return {};

  std::ifstream file{path};
  if (!file)
    throw BadInput("cannot read the password from {}: {}{}", quote(path), error_text(errno), check_path);
  std::array<char, 4096> line{};
  file.getline(line.data(), line.size());
  std::string password = line.data();
  if (password.ends_with('\r')) password.pop_back();
  if (password.empty()) throw BadInput("{} has no password on its first line; put it there", quote(path));
  return password;
}

void check_readable(const config::Tls& tls) {
  for (const std::string& path : {tls.ca_file, tls.cert_file, tls.key_file}) {
    if (!path.empty() && !std::ifstream{path})
      throw BadInput("cannot read {}: {}{}", quote(path), error_text(errno), check_path);
  }
}

template <typename Interface>
Interface& as(Store& store) {
  auto* found = dynamic_cast<Interface*>(&store);
  IDMINT_ASSERT(found != nullptr);  // The config reader allows no use that a store's type lacks.
  return *found;
}

}  // namespace

Store::Store(config::Store config) : config_(std::move(config)) {}

const std::string& Store::read_password() try {
  return password_ = password_of(config_);
} catch (const BadInput& error) {
  throw needs_admin(error.what());
}

core::JobResult Store::run(const core::Job& job) {
  using core::JobResult;
  try {
    return std::visit(
        Overloaded{
            [this](const core::Probe&) -> JobResult { return core::Healthy{redact(probe().risk)}; },
            [this](const core::AddMany& work) -> JobResult {
              core::Added added = as<CounterStore>(*this).add_many(work.adds);
              IDMINT_ASSERT(added.size() == work.adds.size());
              for (core::AddResult& result : added) {
                if (auto* error = std::get_if<StoreError>(&result))
                  *error = {error->kind, redact(error->what())};
              }
              return added;
            },
            [this](const core::RaiseCounter& work) -> JobResult {
              const auto segment = as<CounterStore>(*this).raise_counter(work);
              return segment ? JobResult{*segment} : core::Missing{};
            },
            [this](const core::ListNodes&) -> JobResult { return as<NodeStore>(*this).list_nodes(); },
            [this](const core::Swap& work) -> JobResult { return as<NodeStore>(*this).swap_node(work); },
        },
        job);
  } catch (const StoreError& error) {
    StoreError redacted{error.kind, redact(error.what()), error.retry};
    if (error.kind == StoreError::Kind::no_answer) return redacted;
    if (const auto* work = std::get_if<core::AddMany>(&job)) return core::Added(work->adds.size(), redacted);
    // A store that refuses even a probe is of no use to any counter, so it counts as down.
    return std::holds_alternative<core::Probe>(job) ? needs_admin(redacted.what()) : redacted;
  } catch (const std::exception& error) {
    return StoreError::no_answer(redact(error.what()));
  }
}

// A server or a proxy may quote a request in its error, and one of those requests holds the password.
std::string Store::redact(std::string text) const {
  for (std::size_t at = 0; !password_.empty() && (at = text.find(password_, at)) != std::string::npos;
       at += 3) {
    text.replace(at, password_.size(), "***");
  }
  return printable(text.substr(0, 500));
}

// The overloads in store.hpp are preferred to this one, for the types that are built.
std::unique_ptr<Store> make_of_type(const config::Store& config, const auto& /*server*/) {
  throw BadInput("this idmintd was built without {}; build it with that store's option on", config.type());
}

std::optional<std::string> password_fault(const config::Store& config) try {
  password_of(config);
  return std::nullopt;
} catch (const BadInput& error) {
  return fmt::format("{}: {}: {}", config.origin, config.name, error.what());
}

std::unique_ptr<Store> make_store(const config::Store& config) {
  if (const auto fault = password_fault(config)) throw BadInput(*fault);
  return make_store_without_password(config);
}

std::unique_ptr<Store> make_store_without_password(const config::Store& config) {
  try {
    if (config.tls) check_readable(*config.tls);
    return std::visit([&](const auto& server) { return make_of_type(config, server); }, config.server);
  } catch (const BadInput& error) {
    throw BadInput("{}: {}: {}", config.origin, config.name, error.what());
  }
}

std::uint64_t counter_value(std::string_view text) {
  const auto value = to_number(text);
  if (value && *value <= max_id) return *value;
  throw StoreError::refused("its counter holds {}, not a number from 0 to 2^63 - 1; correct it", quote(text));
}

core::Segment segment_ending_at(std::uint64_t end, std::uint64_t amount) {
  return {end - std::min(end, amount), end};
}

}  // namespace idmint::stores
