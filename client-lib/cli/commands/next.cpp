#include <algorithm>
#include <array>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "client-lib/cli/terminal/progress_bar.hpp"
#include "client-lib/src/connection.hpp"
#include "protocol/base/text.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

// It bounds the IDs that are wasted when the reader leaves early, as `head` does.
constexpr std::uint64_t ids_per_request = 16'384;

// Asks the daemon for runs and writes them out, since the library's calls give one text or UUID at a time.
// Each run comes with its own style, so a serial's date is right on both sides of midnight.
class IdPrinter {
 public:
  IdPrinter(const Target& target, std::string_view name, bool raw)
      : connection_(target.socket),
        timeout_(target.timeout),
        name_(name),
        raw_(raw),
        makes_uuid4_(name == "uuid4") {}

  // Prints from 1 to `wanted` IDs, and gives how many.
  std::size_t print_some(std::uint32_t wanted) {
    const std::optional<std::string> reply = makes_uuid4_ ? std::nullopt : ask(wanted);
    if (!reply) {
      makes_uuid4_ = true;
      return print_run({.count = wanted}, {Form::uuid4});
    }
    if (const auto styled = read_styled_grant(*reply, op()); styled && styled->grant.run.count <= wanted)
      return print_run(styled->grant.run, raw_ ? IdStyle{styled->grant.form} : styled->style);

    // Release 0.1.0's daemon tells no style, and writes the texts itself.
    const std::optional<TextGrant> written = raw_ ? std::nullopt : read_text_grant(*reply);
    if (!written || written->texts.size() > wanted) throw error_of(connection_.bad_reply());
    print(join(written->texts, "\n") + '\n');
    return written->texts.size();
  }

 private:
  [[nodiscard]] Op op() const { return raw_ ? Op::next : Op::next_text; }

  // Gives the reply's body, or nothing if the name means UUIDs of version 4.
  std::optional<std::string> ask(std::uint32_t count) {
    auto reply = connection_.exchange(
        [&](std::string& out, Millis left) {
          put_request(out, {count, left, name_, op(), {.uses_style = true}});
        },
        std::chrono::steady_clock::now() + timeout_, client::Connection::IfAbsent::keep_trying);
    const auto* refusal = std::get_if<Refusal>(&reply);
    if (refusal == nullptr) return std::get<std::string>(std::move(reply));
    if (refusal->code == Code::made_by_client) return std::nullopt;
    if (refusal->code == Code::text_only)
      throw BadInput("{} is a serial, which has only text; leave out --raw", quote(name_));
    throw error_of(*refusal);
  }

  std::size_t print_run(Run run, const IdStyle& style) {
    const std::string_view key = split_name(name_).key;
    const char* const full = lines_.data() + lines_.size() - max_text_bytes;
    for (std::uint32_t done = 0; done < run.count;) {
      char* end = lines_.data();
      for (; done < run.count && end < full; ++done) {
        end = style.write(run.at(done), key, end);
        *end++ = '\n';
      }
      print({lines_.data(), end});
    }
    return run.count;
  }

  client::Connection connection_;
  Millis timeout_;
  std::string_view name_;
  bool raw_;
  bool makes_uuid4_;
  std::array<char, 65'536> lines_{};
};

}  // namespace

int next(const Target& target, const std::string& name, std::uint64_t count, bool raw) {
  require_valid_name(name);
  IdPrinter printer{target, name, raw};
  ProgressBar progress{count};
  for (std::uint64_t done = 0; done < count; progress.show(done))
    done += printer.print_some(static_cast<std::uint32_t>(std::min(count - done, ids_per_request)));
  return 0;
}

}  // namespace idmint::cli
