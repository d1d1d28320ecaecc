#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "client-lib/cli/terminal/progress_bar.hpp"
#include "client-lib/src/connection.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

constexpr std::uint64_t ids_per_write = 16'384;

// Gives false if the generator makes no integers. If it fails, the IDs that it did get are printed first.
bool print_integers(Generator& generator, std::size_t count) {
  std::vector<std::uint64_t> ids(count);
  std::exception_ptr failure;
  try {
    generator.fill(ids.data(), count);
  } catch (const Error& error) {
    if (error.code() == IDMINT_ERR_WRONG_KIND) return false;
    failure = std::current_exception();
    std::erase(ids, 0);
  }
  std::string lines;
  for (const std::uint64_t id : ids) {
    const fmt::format_int digits{id};
    lines.append(digits.data(), digits.size()) += '\n';
  }
  print(lines);
  if (failure) std::rethrow_exception(failure);
  return true;
}

// Gives false if the generator makes no UUIDs.
bool print_uuids(Generator& generator, std::size_t count) try {
  std::string lines;
  for (; count > 0; --count) lines += generator.next_uuid().to_string() + '\n';
  print(lines);
  return true;
} catch (const Error& error) {
  if (error.code() != IDMINT_ERR_WRONG_KIND) throw;
  return false;
}

// Only the daemon knows how a generator's IDs are written. They are asked for directly, since the public API
// gives one text a call.
void print_texts(const Target& target, const std::string& name, std::uint64_t count) {
  client::Connection connection{target.socket};
  ProgressBar progress{count};
  for (std::uint64_t done = 0; done < count; progress.show(done)) {
    const auto wanted = static_cast<std::uint32_t>(std::min<std::uint64_t>(count - done, max_text_count));
    const auto reply = connection.exchange(
        [&](std::string& out, Millis left) { put_request(out, {wanted, left, name, Op::next_text}); },
        std::chrono::steady_clock::now() + target.timeout, client::Connection::IfAbsent::keep_trying);
    if (const auto* refusal = std::get_if<Refusal>(&reply)) throw error_of(*refusal);
    const std::optional<TextGrant> grant = read_text_grant(std::get<std::string>(reply));
    if (!grant || grant->texts.size() > wanted) throw error_of(connection.bad_reply());
    print(join(grant->texts, "\n") + '\n');
    done += grant->texts.size();
  }
}

}  // namespace

int next(const Target& target, const std::string& name, std::uint64_t count, bool raw) {
  if (const auto refusal = check_name(name)) throw BadInput(refusal->message);
  // The library makes uuid4 with no daemon.
  if (!raw && name != "uuid4") {
    print_texts(target, name, count);
    return 0;
  }
  Generator generator{name, {target.socket, target.timeout}};
  ProgressBar progress{count};
  bool integers = true;
  for (std::uint64_t done = 0; done < count; progress.show(done)) {
    const std::uint64_t batch = std::min(count - done, ids_per_write);
    integers = integers && print_integers(generator, batch);
    if (!integers && !print_uuids(generator, batch))
      throw BadInput("{} is a serial, which has only text; leave out --raw", quote(name));
    done += batch;
  }
  return 0;
}

}  // namespace idmint::cli
