#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/output.hpp"
#include "client-lib/cli/pasted_id.hpp"
#include "protocol/text.hpp"

namespace idmint::cli {
namespace {

int confirm(const Json& reply) {
  print(printable(reply.value("message", "done")) + '\n');
  return 0;
}

}  // namespace

int raise(const Target& target, const std::string& name, const std::string& above) {
  if (const auto fault = name_fault(name)) throw BadInput(*fault);
  const std::optional<Id> id = read_pasted_id(above);
  const auto* number = id ? std::get_if<std::uint64_t>(&*id) : nullptr;
  if (number == nullptr) throw BadInput("--above needs an integer ID");
  return confirm(ask_daemon(target, Op::raise, {{"name", name}, {"above", std::to_string(*number)}}));
}

int accept_clock(const Target& target) { return confirm(ask_daemon(target, Op::accept_clock)); }

}  // namespace idmint::cli
