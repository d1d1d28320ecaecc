#include "daemon/stores/store.hpp"

#include <algorithm>
#include <fstream>

#include <boost/algorithm/string/replace.hpp>

#include "protocol/base/assert.hpp"
#include "protocol/base/descriptor.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/password.hpp"

namespace idmint::stores {
namespace {

// An admin can weaken the settings of a running server, and a proxy can move a connection to another one.
constexpr Millis safe_settings_last = 1s;

// There is room for a server's error and the SQL of a table, or with several lines for that of all tables.
constexpr std::size_t longest_message = 1000;
constexpr std::size_t longest_message_of_lines = 4000;

std::string password_of(const config::Store& config) {
  const std::string path = config.password.path();
  if (path.empty()) return {};

  auto password = read_password_file(path, PasswordOf::store);
  if (const auto* refusal = std::get_if<Refusal>(&password)) throw BadInput(refusal->message);
  return std::get<std::string>(std::move(password));
}

void check_readable(const config::Tls& tls) {
  for (const std::string& path : {tls.ca_file, tls.cert_file, tls.key_file}) {
    if (!path.empty() && !std::ifstream{path}) {
      throw BadInput("cannot read {}: {}; check the path, and that the daemon's user may read it",
                     quote(path), error_text(errno));
    }
  }
}

template <typename Interface>
Interface& as(Store& store) {
  auto* found = dynamic_cast<Interface*>(&store);
  IDMINT_ASSERT(found != nullptr);  // The config reader allows no use that a store's type lacks.
  return *found;
}

}  // namespace

RecordWork::RecordWork(const core::Exchange& asked) : exchange(asked) {
  for (const core::RecordSwap& swap : asked.swaps) {
    const bool deletes_nothing = !swap.record && swap.expected_token.empty();
    if (!deletes_nothing) swaps.push_back(&swap);
  }
  std::ranges::sort(swaps, {}, &core::RecordSwap::name);
}

Store::Store(config::Store config) : config_(std::move(config)) {}

const std::string& Store::read_password() try {
  return password_ = password_of(config_);
} catch (const BadInput& error) {
  throw needs_admin(error.what());
}

core::Exchanged Store::run(const core::Exchange& exchange) {
  const auto failed = [this](const StoreError& error) {
    is_unproven_ = true;
    trusted_until_ = {};  // The next connection may reach another server.
    return core::Exchanged{error};
  };
  std::optional<StoreError> tables_refused;
  try {
    if (std::holds_alternative<core::MakeTables>(exchange.job)) {
      if (const auto refusal = refusal_from([this] { make_tables(); }))
        tables_refused.emplace(refusal->kind, redact_lines(refusal->what()));
    }
    core::Exchanged exchanged = run_or_throw(exchange);
    if (tables_refused) exchanged.result = *tables_refused;
    is_unproven_ = false;
    return exchanged;
  } catch (const StoreError& error) {
    // A refusal that gets this far is about the fleet's records, without which the store is of no use.
    return failed(tables_refused.value_or(StoreError::no_answer(redact(error.what()), error.retry)));
  } catch (const std::exception& error) {
    return failed(StoreError::no_answer(redact(error.what())));
  }
}

core::Exchanged Store::run_or_throw(const core::Exchange& exchange) {
  begin(exchange);
  RecordWork records{exchange};
  core::JobResult result = run_job(exchange.job, records);
  if (!records.view) swap_and_read(records);
  IDMINT_ASSERT(records.view && records.swaps.empty());
  return {std::move(result), std::move(records.view)};
}

// Returns a refusal of the job, and throws a fault of the whole store.
core::JobResult Store::run_job(const core::Job& job, RecordWork& records) try {
  using core::JobResult;
  return std::visit(
      Overloaded{
          [&](const core::Probe&) -> JobResult { return run_probe(); },
          [&](const core::CheckIn&) -> JobResult {
            // Reads go on when a disk is full or a standby is gone, and must not make the store look healthy.
            if (is_unproven_) probe();
            return core::Healthy{};
          },
          [&](const core::MakeTables&) -> JobResult { return core::Healthy{}; },
          [&](const core::AddMany& work) -> JobResult { return run_adds(work.adds, records); },
          [&](const core::ListNodes&) -> JobResult { return as<NodeStore>(*this).list_nodes(records); },
          [&](const core::Swap& work) -> JobResult {
            if (auto refusal = config_.accept_data_loss ? std::nullopt : refusal_for_risks(Use::nodes))
              throw StoreError{*refusal};
            return as<NodeStore>(*this).swap_node(work, records);
          },
      },
      job);
} catch (const StoreError& error) {
  if (error.kind != StoreError::Kind::refused) throw;
  // A store that refuses even a probe is of no use to any counter, so it counts as down.
  if (std::holds_alternative<core::Probe>(job) || std::holds_alternative<core::CheckIn>(job))
    throw needs_admin(error.what());
  trusted_until_ = {};
  StoreError redacted{error.kind, redact(error.what())};
  if (const auto* work = std::get_if<core::AddMany>(&job)) return core::Added(work->adds.size(), redacted);
  return redacted;
}

core::Healthy Store::run_probe() {
  probe();
  update_risks();
  return {redact(join(texts_of(risks_, &Risk::reason), ", "))};
}

// An add that is refused for a risk is never sent, so its retries use up no values.
core::Added Store::run_adds(const std::vector<core::Add>& adds, RecordWork& records) {
  const auto refusal = std::ranges::any_of(adds, &core::Add::needs_durability)
                           ? refusal_for_risks(Use::counters)
                           : std::nullopt;
  const auto is_allowed = [&](const core::Add& add) { return !refusal || !add.needs_durability; };
  std::vector<core::Add> allowed;
  if (refusal) std::ranges::copy_if(adds, std::back_inserter(allowed), is_allowed);
  const std::vector<core::Add>& sent = refusal ? allowed : adds;
  core::Added results = sent.empty() ? core::Added{} : as<CounterStore>(*this).add_many(sent, records);
  IDMINT_ASSERT(results.size() == sent.size());

  core::Added added;
  added.reserve(adds.size());
  auto result = results.begin();
  for (const core::Add& add : adds) {
    added.push_back(is_allowed(add) ? std::move(*result++) : core::AddResult{refusal.value()});
    if (auto* error = std::get_if<StoreError>(&added.back())) *error = {error->kind, redact(error->what())};
  }
  return added;
}

void Store::update_risks() {
  trusted_until_ = {};
  risks_ = find_risks();
  trusted_until_ = std::chrono::steady_clock::now() + safe_settings_last;
}

std::optional<StoreError> Store::refusal_for_risks(Use use) {
  const auto threatens = [use](const Risk& risk) { return risk.only_for.value_or(use) == use; };
  // A known risk is checked again each time, since it may have been fixed.
  if (std::chrono::steady_clock::now() >= trusted_until_ || std::ranges::any_of(risks_, threatens))
    update_risks();
  std::vector<std::string> reasons;
  for (const Risk& risk : risks_)
    if (threatens(risk)) reasons.push_back(risk.reason);
  if (reasons.empty()) return std::nullopt;
  return StoreError::refused("this server can lose acknowledged writes ({}), so correct that{}",
                             join(reasons, ", "), or_accept_data_loss);
}

std::string Store::redact(std::string text) const {
  return printable(without_password(std::move(text)).substr(0, longest_message));
}

std::string Store::redact_lines(std::string text) const {
  return printable_lines(without_password(std::move(text)).substr(0, longest_message_of_lines));
}

// A server or a proxy may quote a request in its error, and one of those requests holds the password.
std::string Store::without_password(std::string text) const {
  if (!password_.empty()) boost::replace_all(text, password_, "***");
  return text;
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

std::uint64_t mark_value(std::string_view text) {
  const auto value = to_number(text);
  if (value && *value <= max_id + 1) return *value;
  throw StoreError::refused("its mark among the fleet's records holds {}, not a counter's value; correct it",
                            quote(text));
}

std::string packed(const core::Record& record) { return fmt::format("{}\n{}", record.token, record.value); }

core::Record unpacked(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return {.value = std::string{text}};
  return {std::string{text.substr(0, end)}, std::string{text.substr(end + 1)}};
}

core::Segment segment_ending_at(std::uint64_t end, std::uint64_t amount) {
  return {end - std::min(end, amount), end};
}

}  // namespace idmint::stores
