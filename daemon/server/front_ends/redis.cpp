#include <algorithm>
#include <array>
#include <utility>

#include "daemon/server/front_ends/front_end.hpp"
#include "daemon/server/front_ends/resp.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/text_form.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::server {
namespace {

// Clients switch features on by the version, so this is the oldest that has HELLO and CLIENT SETINFO.
constexpr const char* redis_version = "7.2.0";
constexpr std::string_view info_reply =
    "# Server\r\nredis_version:{}\r\nredis_mode:standalone\r\nidmint_version:{}\r\n\r\n"
    "# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\nconnected_slaves:0\r\n\r\n"
    "# Cluster\r\ncluster_enabled:0\r\n";

// A UUID has "$36", its text and two line ends. Longer texts are rare, and are counted as they come.
constexpr std::size_t max_id_reply_bytes = 43;

// A double is exact up to 2^53, but a parser that adds a digit's ASCII code first needs a little more room.
constexpr std::uint64_t max_exact_in_double = (std::uint64_t{1} << 53U) - 64;

enum class Wanted : std::uint8_t { integer, text, batch };

// The arity counts the command's own name, and is a least number when negative, as in Redis.
struct Command {
  std::string_view name;
  int arity = 0;
  std::optional<Wanted> wanted;  // if it takes IDs

  [[nodiscard]] bool accepts(std::size_t words) const {
    return arity < 0 ? std::cmp_greater_equal(words, -arity) : std::cmp_equal(words, arity);
  }
};

constexpr auto commands = std::to_array<Command>({
    {"incr", 2, Wanted::integer},
    {"incrby", 3, Wanted::integer},
    {"get", 2, Wanted::text},
    {"mget", -2, Wanted::batch},
    {"ping", -1},
    {"echo", 2},
    {"auth", -2},
    {"hello", -1},
    {"select", 2},
    {"client", -2},
    {"info", -1},
    {"command", -1},
    {"config", -2},
    {"quit", -1},
});

// In any mix of upper and lower case.
const Command* find_command(std::string_view word) {
  const auto is_same_letter = [](char given, char lower) { return (given | ('a' - 'A')) == lower; };
  for (const Command& command : commands)
    if (std::ranges::equal(word, command.name, is_same_letter)) return &command;
  return nullptr;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

void refuse(std::string& out, std::string_view why) { resp::put_error(out, fmt::format("ERR {}", why)); }

// phpredis throws for any error but those that it knows, such as ERR. For those it returns false, which an
// app would store as the ID 0.
void refuse_id(std::string& out, std::string_view why) { resp::put_error(out, fmt::format("IDERR {}", why)); }

// Whether a library, by its name in CLIENT SETINFO, reads integers into doubles. Frameworks add their own
// names to it, as in "node-redis(keyv_v5)".
bool library_has_only_doubles(std::string_view name) {
  const std::string library = to_lower(name);
  return std::ranges::any_of(std::array{"ioredis", "iovalkey", "node-redis", "glidejs"},
                             [&](const char* known) { return library.find(known) != std::string::npos; });
}

[[gnu::noinline]] std::string why_not(std::string_view command) {
  if (is_one_of(command,
                {"set",    "setnx",   "setex",    "psetex",    "mset",   "msetnx", "getset",     "getdel",
                 "getex",  "append",  "setrange", "del",       "unlink", "rename", "flushdb",    "flushall",
                 "expire", "pexpire", "expireat", "pexpireat", "decr",   "decrby", "incrbyfloat"})) {
    return fmt::format(
        "{} is refused: setting, deleting or lowering a counter could repeat IDs; an admin can move one up "
        "with `idmint raise`",
        quote(command));
  }
  if (is_one_of(command, {"multi", "exec", "discard", "watch", "eval", "evalsha"})) {
    return fmt::format(
        "{} is refused: IDs can't be taken as one contiguous block; use MGET, or a pipeline without a "
        "transaction",
        quote(command));
  }
  return fmt::format("unknown command {}; idmint offers INCR, GET and MGET", quote(command));
}

// How often in a row `input` has the command that is its first `length` bytes. A pipeline of those makes one
// request to the engine, of a size whose replies need no budget of their own.
std::uint32_t count_repeats(std::string_view input, std::size_t length) {
  constexpr std::uint32_t most = 32;
  std::uint32_t count = 1;
  while (count < most && input.substr(count * length).starts_with(input.substr(0, length))) ++count;
  return count;
}

// GET and MGET are listed as writes, so that no client caches them or sends them to a replica.
void describe(const Command& command, std::string& out) {
  const int first_key = command.wanted ? 1 : 0;
  const int last_key = command.name == "mget" ? -1 : first_key;
  resp::put_array(out, 7);
  resp::put_bulk(out, command.name);
  out += fmt::format(":{}\r\n", command.arity);
  resp::put_array(out, 1);
  resp::put_status(out, command.wanted ? "write" : "fast");
  for (const int position : {first_key, last_key, first_key}) out += fmt::format(":{}\r\n", position);
  resp::put_array(out, 0);
}

// Serves IDs to stock Redis clients, and says just enough else for their handshakes and health checks.
//
// read() and write() are flattened, as Session::serve() is, and leave out the bulkiest of what is rare.
class RedisFrontEnd final : public FrontEnd {
 public:
  RedisFrontEnd(RequestMeter& meter, const LoginGate& gate, std::uint64_t id)
      : meter_(meter), gate_(gate), id_(id) {}

  [[gnu::flatten]] Step read(std::string_view input, std::string& out) override {
    const resp::CommandReader::Progress progress = words_.read(input);
    if (!progress.error.empty()) {
      meter_.count(Code::invalid);
      refuse(out, fmt::format("Protocol error: {}", progress.error));
      return {.then = Then::close};
    }
    const bool came_whole = !std::exchange(is_half_read_, !progress.complete);
    if (!progress.complete) return {progress.consumed};

    const Command* command = find_command(words_[0]);
    const std::string_view name = command != nullptr ? command->name : "";
    const bool takes_ids = command != nullptr && command->wanted;
    if (const std::optional<std::string_view> password = takes_ids ? std::nullopt : password_in(name))
      return {progress.consumed, {}, Then::log_in, std::string{*password}};
    if (!has_shown_library_) guess_library(name);
    if (takes_ids && words_.size() > 1) meter_.note_name(words_[1]);
    if (gate_.needs_login() && !is_one_of(name, {"auth", "quit"})) {
      meter_.count(gate_.refusal().code);
      resp::put_error(out, "NOAUTH " + gate_.refusal().message);
    } else if (command == nullptr) {
      meter_.count(Code::unsupported);
      refuse(out, why_not(to_lower(words_[0])));
    } else if (!command->accepts(words_.size())) {
      meter_.count(Code::invalid);
      refuse(out, fmt::format("wrong number of arguments for '{}' command{}", name,
                              takes_ids ? "; send INCR name, GET name or MGET name name ..." : ""));
    } else if (takes_ids) {
      commands_left_ =
          came_whole && command->wanted != Wanted::batch ? count_repeats(input, progress.consumed) : 1;
      if (begin_taking(*command, out)) return {progress.consumed * commands_left_, first_ask()};
    } else {
      handle_misc(name, out);
    }
    end_command();
    return {progress.consumed, {}, name == "quit" ? Then::close : Then::go_on};
  }

  Step on_verdict(const std::optional<Refusal>& refusal, std::string& out) override {
    if (refusal) {
      meter_.count(refusal->code);
      resp::put_error(out, (refusal->code == Code::unauthorized ? "WRONGPASS " : "ERR ") + refusal->message);
    } else {
      to_lower(words_[0]) == "hello" ? hello(out) : resp::put_status(out, "OK");
    }
    end_command();
    return {};
  }

  void write_status(std::string_view /*json*/, std::string& /*out*/) override {}  // No command asks for it.

  void write_last(const Refusal& refusal, std::string& out) override {
    meter_.count(refusal.code);
    refuse_id(out, refusal.message);
  }

  [[gnu::flatten]] std::optional<Ask> write(const core::Reply& reply, std::string& out) override {
    const auto* grant = std::get_if<Grant>(&reply);
    if (grant == nullptr) {
      const auto& refusal = std::get<Refusal>(reply);
      meter_.count(refusal.code);
      refuse_id(out, refusal.message + (refusal.code == Code::text_only ? "; use GET" : ""));
      --commands_left_;
    } else if (wanted_ == Wanted::batch) {
      if (auto ask = continue_batch(*grant, out)) return ask;
      meter_.count(Code::ok);
      --commands_left_;
    } else {
      const bool can_be_shown = wanted_ == Wanted::text || grant->form == Form::integer;
      meter_.count(can_be_shown ? Code::ok : Code::invalid, grant->run.count);
      put_one_for_each(*grant, out);
      commands_left_ -= grant->run.count;
    }
    if (commands_left_ > 0) return ask_for_repeats();
    end_command();
    return std::nullopt;
  }

  [[nodiscard]] bool may_pass_limit(std::string_view /*input*/, bool /*from_admin*/) const override {
    return false;
  }

  [[nodiscard]] Memory memory() const override {
    return {.held = words_.memory() + batch_.capacity() + name_.capacity(),
            .request = words_.memory() + max_batch_bytes()};
  }

  [[nodiscard]] std::string_view first_name() const override { return words_.size() > 1 ? words_[1] : ""; }

 private:
  [[nodiscard]] std::size_t max_batch_bytes() const {
    return wanted_ == Wanted::batch ? words_.size() * max_id_reply_bytes : 0;
  }

  // There is one password, so any user name will do.
  [[nodiscard]] std::optional<std::string_view> password_in(std::string_view command) const {
    if (command == "auth" && words_.size() <= 3 && words_.size() > 1) return words_[words_.size() - 1];
    for (std::size_t at = 2; command == "hello" && at + 2 < words_.size(); at += 2) {
      if (to_lower(words_[at]) == "auth") return words_[at + 2];
    }
    return std::nullopt;
  }

  // ioredis before 5.7 and node-redis before 4 give no name, but their first command after logging in and
  // choosing a database is a bare `info`, in lower case.
  void guess_library(std::string_view command) {
    if (is_one_of(command, {"select", "client"})) return;
    has_shown_library_ = true;
    has_only_doubles_ = words_.size() == 1 && words_[0] == "info";
  }

  void end_command() {
    words_.clear();
    wanted_ = Wanted::integer;
    if (!batch_.empty()) std::string{}.swap(batch_);  // which, unlike clear(), frees it
  }

  // False if it has refused the command.
  bool begin_taking(const Command& command, std::string& out) {
    if (command.name == "incrby" && words_[2] != "1") {
      meter_.count(Code::invalid);
      refuse_id(out,
                "INCRBY takes only 1: more would promise a contiguous block, and less could repeat an ID; "
                "for a batch, use MGET with the name repeated");
      return false;
    }
    wanted_ = command.wanted.value();
    if (wanted_ == Wanted::batch) {
      next_name_ = 1;
      resp::put_array(batch_, words_.size() - 1);
    }
    return true;
  }

  [[nodiscard]] std::optional<Ask> first_ask() const {
    return wanted_ == Wanted::batch ? ask_for_batch() : ask_for_repeats();
  }

  [[nodiscard]] std::optional<Ask> ask_for_repeats() const {
    return std::make_optional<Ask>(
        core::Next{std::string{words_[1]}, commands_left_, wanted_ == Wanted::integer});
  }

  void put_one_for_each(const Grant& grant, std::string& out) const {
    if (wanted_ == Wanted::text) return put_as_text(grant, words_[1], out);
    for (std::uint32_t i = 0; i < grant.run.count; ++i) {
      const std::uint64_t id = grant.run.at(i);
      if (grant.form != Form::integer) {
        refuse_id(out, fmt::format("{} makes UUIDs, which are not integers; use GET", quote(words_[1])));
      } else if (has_only_doubles_ && id > max_exact_in_double) {
        // This client would round an integer, and different IDs would become equal.
        resp::put_bulk(out, std::to_string(id));
      } else {
        resp::put_integer(out, id);
      }
    }
  }

  // Repeats of one name make one request.
  [[nodiscard]] std::optional<Ask> ask_for_batch() const {
    std::uint32_t count = 1;
    while (next_name_ + count < words_.size() && words_[next_name_ + count] == words_[next_name_]) ++count;
    return std::make_optional<Ask>(core::Next{std::string{words_[next_name_]}, count});
  }

  std::optional<Ask> continue_batch(const Grant& grant, std::string& out) {
    batch_.reserve(max_batch_bytes());  // or it could double to more than is counted
    put_as_text(grant, words_[next_name_], batch_);
    next_name_ += grant.run.count;
    if (next_name_ < words_.size()) return ask_for_batch();
    out += batch_;
    return std::nullopt;
  }

  static void put_as_text(const Grant& grant, std::string_view name, std::string& out) {
    const IdStyle style = style_of(grant.form, grant.text, grant.run.first);
    const std::string_view key = split_name(name).key;
    for (std::uint32_t i = 0; i < grant.run.count; ++i)
      resp::put_bulk(out, style.text_of(grant.run.at(i), key));
  }

  [[gnu::noinline]] void handle_misc(std::string_view command, std::string& out) {
    const std::string topic = words_.size() > 1 ? to_lower(words_[1]) : "";
    if (command == "ping" || command == "echo") {
      words_.size() == 1 ? resp::put_status(out, "PONG") : resp::put_bulk(out, words_[1]);
    } else if (command == "hello") {
      hello(out);
    } else if (command == "auth") {
      refuse(out, "AUTH takes a password, or a user name and a password");
    } else if (command == "client") {
      client(topic, out);
    } else if (command == "command") {
      describe_commands(topic, out);
    } else if (command == "config") {
      config(topic, out);
    } else if (command == "info") {
      resp::put_bulk(out, fmt::format(info_reply, redis_version, IDMINT_VERSION));
    } else if (command == "select" && !to_number(topic)) {
      refuse(out, "SELECT takes a number; every database has the same generators, so any will do");
    } else {
      resp::put_status(out, "OK");  // to SELECT and QUIT
    }
  }

  void hello(std::string& out) {
    if (words_.size() > 1 && !is_one_of(words_[1], {"2", "3"}))
      return resp::put_error(out, "NOPROTO unsupported protocol version; ask for 2 or 3");
    for (std::size_t at = 2; at < words_.size();) {
      const std::string option = to_lower(words_[at]);
      at += option == "auth" ? 3U : 2U;
      if (at > words_.size() || !is_one_of(option, {"auth", "setname"}))
        return refuse(out, "HELLO takes a version, then only SETNAME name and AUTH user password");
      if (option == "setname") name_ = words_[at - 1];
    }
    if (words_.size() > 1) resp3_ = words_[1] == "3";

    resp::put_map(out, 7, resp3_);
    for (const char* word : {"server", "redis", "version", redis_version, "proto"}) resp::put_bulk(out, word);
    resp::put_integer(out, resp3_ ? 3 : 2);
    resp::put_bulk(out, "id");
    resp::put_integer(out, id_);
    for (const char* word : {"mode", "standalone", "role", "master", "modules"}) resp::put_bulk(out, word);
    resp::put_array(out, 0);
  }

  void client(std::string_view topic, std::string& out) {
    if (topic == "setname" && words_.size() == 3) name_ = words_[2];
    if (topic == "setinfo" && words_.size() == 4 && to_lower(words_[2]) == "lib-name") {
      has_shown_library_ = true;
      has_only_doubles_ = has_only_doubles_ || library_has_only_doubles(words_[3]);
    }
    if (is_one_of(topic, {"setname", "setinfo", "no-evict", "no-touch"})) {
      resp::put_status(out, "OK");
    } else if (topic == "getname") {
      name_.empty() ? resp::put_null(out, resp3_) : resp::put_bulk(out, name_);
    } else if (topic == "id") {
      resp::put_integer(out, id_);
    } else if (topic == "info" || topic == "list") {
      resp::put_bulk(out, fmt::format("id={} db=0 resp={}\n", id_, resp3_ ? 3 : 2));
    } else if (topic == "tracking" || topic == "caching") {
      refuse(out, "client-side caching is refused: a cached GET would repeat an ID; turn it off");
    } else {
      // Some versions of Jedis forgive an error in their handshake only if it says "unknown".
      refuse(out, fmt::format("unknown subcommand {} of CLIENT; IDs need none", quote(topic)));
    }
  }

  // redis-benchmark warns unless it learns these two. idmint has neither of Redis's kinds of file.
  void config(std::string_view topic, std::string& out) const {
    if (topic != "get") return refuse(out, "CONFIG offers only GET; idmint's settings are in idmint.yaml");
    const std::string setting = words_.size() == 3 ? to_lower(words_[2]) : "";
    if (!is_one_of(setting, {"save", "appendonly"})) return resp::put_map(out, 0, resp3_);
    resp::put_map(out, 1, resp3_);
    resp::put_bulk(out, setting);
    resp::put_bulk(out, setting == "save" ? "" : "no");
  }

  void describe_commands(std::string_view topic, std::string& out) const {
    if (topic == "count") {
      resp::put_integer(out, commands.size());
    } else if (topic == "docs") {
      resp::put_map(out, 0, resp3_);
    } else if (topic == "info" && words_.size() > 2) {
      resp::put_array(out, words_.size() - 2);
      for (std::size_t i = 2; i < words_.size(); ++i) {
        const Command* command = find_command(words_[i]);
        command != nullptr ? describe(*command, out) : resp::put_null(out, resp3_);
      }
    } else if (topic == "info" || words_.size() == 1) {
      resp::put_array(out, commands.size());
      for (const Command& command : commands) describe(command, out);
    } else {
      refuse(out, fmt::format("unknown subcommand {} of COMMAND; use COUNT, INFO or DOCS", quote(topic)));
    }
  }

  RequestMeter& meter_;
  const LoginGate& gate_;
  std::uint64_t id_;
  resp::CommandReader words_;
  bool resp3_ = false;
  std::string name_;
  bool has_shown_library_ = false;
  bool has_only_doubles_ = false;

  bool is_half_read_ = false;
  std::uint32_t commands_left_ = 0;  // of those that are being answered together
  Wanted wanted_ = Wanted::integer;
  std::size_t next_name_ = 0;
  std::string batch_;  // MGET's reply so far, held back since an error must replace all of it
};

}  // namespace

std::unique_ptr<FrontEnd> make_redis_front_end(RequestMeter& meter, const LoginGate& gate,
                                               std::uint64_t connection_id) {
  return std::make_unique<RedisFrontEnd>(meter, gate, connection_id);
}

}  // namespace idmint::server
