#include <algorithm>
#include <array>
#include <utility>

#include "daemon/server/front_end.hpp"
#include "daemon/server/resp.hpp"
#include "protocol/random.hpp"
#include "protocol/text.hpp"

namespace idmint::server {
namespace {

// Clients switch features on by the version, so this is the oldest that has HELLO and CLIENT SETINFO.
constexpr const char* redis_version = "7.2.0";

std::string upper(std::string_view word) {
  std::string text{word};
  for (char& letter : text)
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return text;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string why_not(const std::string& command) {
  if (is_one_of(command,
                {"SET",    "SETNX",   "SETEX",    "PSETEX",    "MSET",   "MSETNX", "GETSET",     "GETDEL",
                 "GETEX",  "APPEND",  "SETRANGE", "DEL",       "UNLINK", "RENAME", "FLUSHDB",    "FLUSHALL",
                 "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT", "DECR",   "DECRBY", "INCRBYFLOAT"})) {
    return cat(command,
               " is refused: setting, deleting or lowering a counter could repeat IDs; an admin can move one "
               "up with `idmint raise`");
  }
  if (is_one_of(command, {"MULTI", "EXEC", "DISCARD", "WATCH", "EVAL", "EVALSHA"})) {
    return cat(command,
               " is refused: IDs can't be taken as one contiguous block; use MGET, or a pipeline without a "
               "transaction");
  }
  if (command == "AUTH")
    return "no password is set: the socket's group and mode control access, so send none";
  return cat("unknown command ", quote(command), "; idmint offers INCR, GET and MGET");
}

// Serves IDs to stock Redis clients, and says just enough else for their handshakes and health checks.
class RedisFrontEnd final : public FrontEnd {
 public:
  explicit RedisFrontEnd(std::uint64_t id) : id_(id) {}

  Step read(std::string_view input, std::string& out) override {
    const resp::CommandReader::Progress progress = words_.read(input);
    if (!progress.error.empty()) {
      resp::put_error(out, "ERR Protocol error: " + progress.error);
      return {.then = Then::close};
    }
    if (!progress.complete) return {progress.consumed};

    const std::string command = upper(words_[0]);
    if (is_one_of(command, {"INCR", "INCRBY", "GET", "MGET"}))
      return {progress.consumed, begin_taking(command, out)};
    converse(command, out);
    return {progress.consumed, {}, command == "QUIT" ? Then::close : Then::go_on};
  }

  std::optional<Ask> write(const core::Reply& reply, std::string& out) override {
    const auto* grant = std::get_if<Grant>(&reply);
    if (grant == nullptr) {
      resp::put_error(out, "ERR " + std::get<Refusal>(reply).message);
    } else if (wanted_ == Wanted::text) {
      put_as_text(*grant, out);
    } else if (wanted_ == Wanted::batch) {
      return continue_batch(*grant, out);
    } else if (grant->kind == Kind::integer) {
      resp::put_integer(out, grant->run.first);
    } else {
      resp::put_error(out, cat("ERR ", quote(words_[1]), " makes UUIDs, which are not integers; use GET"));
    }
    batch_ = {};
    return std::nullopt;
  }

 private:
  enum class Wanted : std::uint8_t { integer, text, batch };

  std::optional<Ask> begin_taking(const std::string& command, std::string& out) {
    const std::size_t expected = command == "INCRBY" ? 3 : 2;
    if (command == "MGET" ? words_.size() < expected : words_.size() != expected) {
      resp::put_error(out, cat("ERR wrong number of arguments for '", command, "' command"));
      return std::nullopt;
    }
    if (command == "INCRBY" && words_[2] != "1") {
      resp::put_error(
          out,
          "ERR INCRBY takes only 1: more would promise a contiguous block, and less could repeat an ID; "
          "for a batch, use MGET with the name repeated");
      return std::nullopt;
    }
    next_name_ = 1;
    if (command == "MGET") {
      wanted_ = Wanted::batch;
      resp::put_array(batch_, words_.size() - 1);
      return ask_for_batch();
    }
    wanted_ = command == "GET" ? Wanted::text : Wanted::integer;
    return Ask{core::Next{std::string{words_[1]}}};
  }

  // Repeats of one name make one request.
  [[nodiscard]] Ask ask_for_batch() const {
    std::uint32_t count = 1;
    while (next_name_ + count < words_.size() && words_[next_name_ + count] == words_[next_name_]) ++count;
    return {core::Next{std::string{words_[next_name_]}, count}};
  }

  std::optional<Ask> continue_batch(const Grant& grant, std::string& out) {
    put_as_text(grant, batch_);
    next_name_ += grant.run.count;
    if (next_name_ < words_.size()) return ask_for_batch();
    out += std::exchange(batch_, {});
    return std::nullopt;
  }

  static void put_as_text(const Grant& grant, std::string& out) {
    for (std::uint32_t i = 0; i < grant.run.count; ++i) {
      const std::uint64_t value = grant.run.at(i);
      resp::put_bulk(out, grant.kind == Kind::integer ? std::to_string(value)
                                                      : format_uuid(complete_uuid(grant.kind, value)));
    }
  }

  void converse(const std::string& command, std::string& out) {
    const std::string topic = words_.size() > 1 ? upper(words_[1]) : "";
    if (command == "PING" && words_.size() == 1) {
      resp::put_status(out, "PONG");
    } else if (is_one_of(command, {"PING", "ECHO"}) && words_.size() == 2) {
      resp::put_bulk(out, words_[1]);
    } else if (command == "QUIT" || (command == "SELECT" && to_number(topic))) {
      resp::put_status(out, "OK");  // every database has the same generators
    } else if (command == "HELLO") {
      hello(out);
    } else if (command == "CLIENT") {
      client(topic, out);
    } else if (command == "INFO") {
      resp::put_bulk(out, cat("# Server\r\nredis_version:", redis_version,
                              "\r\nredis_mode:standalone\r\nidmint_version:", IDMINT_VERSION,
                              "\r\n\r\n# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n",
                              "connected_slaves:0\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n"));
    } else if (command == "COMMAND") {
      describe_commands(topic, out);
    } else if (command == "CONFIG" && topic == "GET" && words_.size() == 3) {
      // Tools ask for one setting at a time, and expect it back with some value.
      resp::put_map(out, 1, resp3_);
      resp::put_bulk(out, words_[2]);
      resp::put_bulk(out, "");
    } else {
      resp::put_error(out, "ERR " + why_not(command));
    }
  }

  void hello(std::string& out) {
    if (words_.size() > 1 && !is_one_of(words_[1], {"2", "3"}))
      return resp::put_error(out, "NOPROTO unsupported protocol version");
    if (words_.size() == 4 && upper(words_[2]) == "SETNAME") {
      name_ = words_[3];
    } else if (words_.size() > 2) {
      return resp::put_error(out, "ERR " + why_not("AUTH"));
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

  void client(const std::string& topic, std::string& out) {
    if (topic == "SETNAME" && words_.size() == 3) name_ = words_[2];
    if (is_one_of(topic, {"SETNAME", "SETINFO", "NO-EVICT", "NO-TOUCH"})) {
      resp::put_status(out, "OK");
    } else if (topic == "GETNAME") {
      name_.empty() ? resp::put_null(out, resp3_) : resp::put_bulk(out, name_);
    } else if (topic == "ID") {
      resp::put_integer(out, id_);
    } else if (topic == "INFO" || topic == "LIST") {
      resp::put_bulk(out, cat("id=", id_, " db=0 resp=", resp3_ ? 3 : 2, '\n'));
    } else if (topic == "TRACKING" || topic == "CACHING") {
      resp::put_error(out,
                      "ERR client-side caching is refused: a cached GET would repeat an ID; turn it off");
    } else {
      resp::put_error(out, cat("ERR unknown subcommand ", quote(topic), " of CLIENT"));
    }
  }

  // GET and MGET are listed as writes, so that no client caches them or sends them to a replica.
  void describe_commands(const std::string& topic, std::string& out) const {
    constexpr std::array<std::pair<std::string_view, int>, 4> commands{
        {{"incr", 2}, {"incrby", 3}, {"get", 2}, {"mget", -2}}};
    if (topic == "COUNT") return resp::put_integer(out, commands.size());
    if (topic == "DOCS") return resp::put_map(out, 0, resp3_);
    if (!topic.empty()) return resp::put_array(out, 0);
    resp::put_array(out, commands.size());
    for (const auto& [name, arity] : commands) {
      resp::put_array(out, 7);
      resp::put_bulk(out, name);
      out += cat(':', arity, "\r\n*1\r\n+write\r\n:1\r\n:", arity < 0 ? -1 : 1, "\r\n:1\r\n*0\r\n");
    }
  }

  std::uint64_t id_;
  resp::CommandReader words_;
  bool resp3_ = false;
  std::string name_;

  Wanted wanted_ = Wanted::integer;
  std::size_t next_name_ = 0;
  std::string batch_;  // MGET's reply so far, held back since an error must replace all of it
};

}  // namespace

std::unique_ptr<FrontEnd> make_redis_front_end(std::uint64_t connection_id) {
  return std::make_unique<RedisFrontEnd>(connection_id);
}

}  // namespace idmint::server
