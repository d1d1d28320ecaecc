#include <fmt/core.h>

#include "client-lib/cli/commands/pasted_id.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

int command(const Target& target, Op op, const Json& body) try {
  print(printable(ask_daemon(target, op, body).value("message", "done")) + '\n');
  return 0;
} catch (const Failure& failure) {
  if (failure.code != Code::timeout) throw;
  throw Failure{
      {failure.code, fmt::format("{}. It may still take effect, and is safe to run again", failure.what())}};
}

}  // namespace

int raise(const Target& target, const std::string& name, const std::string& above) {
  if (const auto refusal = check_name(name)) throw BadInput(refusal->message);
  const std::optional<Id> id = read_pasted_id(above);
  const auto* number = id ? std::get_if<std::uint64_t>(&*id) : nullptr;
  if (number == nullptr) throw BadInput("--above needs an integer ID");
  return command(target, Op::raise, {{"name", name}, {"above", std::to_string(*number)}});
}

int accept_clock(const Target& target) { return command(target, Op::accept_clock, Json::object()); }

}  // namespace idmint::cli
