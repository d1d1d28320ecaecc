#include <algorithm>
#include <span>
#include <vector>

#include "daemon/stores/redis_connection.hpp"

namespace idmint::stores {
namespace {

// What idmint keeps in a Redis database:
//
//   KEY           a string for each counter, with the highest value given out
//   idmint:fleet  a hash of the fleet's records by name, each in the form that packed() gives
//   idmint:marks  a hash of the marks by KEY, each with the highest value given out
constexpr std::string_view fleet_hash = "idmint:fleet";
constexpr std::string_view marks_hash = "idmint:marks";

// One whole exchange. KEYS are the two hashes, and then a counter for each add. script_for writes ARGV.
//
// Lua rounds integers above 2^53, so values pass through only as text. A negative counter is left alone, or
// retries would walk it up to 0 and start the sequence again.
constexpr std::string_view exchange_script = R"(
local fleet, marks, at = KEYS[1], KEYS[2], 0
local function arguments(count)
  at = at + count
  return unpack(ARGV, at - count + 1, at)
end
local function is_sound(text) return not text or text == '0' or text:find('^[1-9]%d*$') end
local function larger(a, b) return (b and (#a < #b or (#a == #b and a < b))) and b or a end

local function add(key, amount, above, create, has_mark)
  local before = redis.pcall('GET', key)
  if type(before) == 'table' then return before end
  local mark = has_mark == '1' and redis.call('HGET', marks, key)
  if not (before or mark or create == '1') then return false end
  if not (is_sound(before) and is_sound(mark)) then return {before, mark, false} end
  local start = larger(larger(above, before), mark)
  if start ~= before then redis.call('SET', key, start) end
  local added = redis.pcall('INCRBY', key, amount)
  local after = redis.call('GET', key)
  if has_mark == '1' and after ~= mark then redis.call('HSET', marks, key, after) end
  return type(added) == 'table' and added or {before, mark, after}
end

local function swap(name, expected, record)
  local held = redis.call('HGET', fleet, name)
  if (held and held:match('^[^\n]*') or '') ~= expected then return end
  if record == '' then redis.call('HDEL', fleet, name) else redis.call('HSET', fleet, name, record) end
end

local added, found = {}, {{}, {}}
local function keep(hash, field, value)
  table.insert(found[hash], field)
  table.insert(found[hash], value)
end
local function read(hash, field)
  local value = redis.call('HGET', KEYS[hash + 0], field)
  if value then keep(hash + 0, field, value) end
end
local function list(hash, prefix)
  local all = redis.call('HGETALL', KEYS[hash + 0])
  for i = 1, #all, 2 do
    if all[i]:sub(1, #prefix) == prefix then keep(hash + 0, all[i], all[i + 1]) end
  end
end

for i = 3, #KEYS do added[i - 2] = add(KEYS[i], arguments(4)) end
while at < #ARGV do
  local step = arguments(1)
  if step == 'swap' then swap(arguments(3)) elseif step == 'read' then read(arguments(2)) else list(arguments(2)) end
end
return {added, found[1], found[2]})";

using Command = RedisConnection::Command;

std::vector<Risk> risks_in(std::string_view info) {
  std::vector<Risk> risks;
  if (info_field(info, "aof_enabled") != "1") risks.push_back({"appendonly is not yes"});
  // Until the first rewrite has ended, there is no file that a restart would read.
  const bool rewriting =
      info_field(info, "aof_rewrite_in_progress") == "1" || info_field(info, "aof_rewrite_scheduled") == "1";
  if (rewriting && info_field(info, "aof_base_size") == "0")
    risks.push_back({"its first append-only file is still being written"});
  if (info_field(info, "maxmemory_policy").starts_with("allkeys"))
    risks.push_back({"maxmemory-policy evicts any key"});
  if (info_field(info, "connected_slaves") != "0" || info_field(info, "cluster_enabled") == "1") {
    risks.push_back({"a replica that takes over may be behind"});
  } else if (info_field(info, "repl_backlog_active") == "1" || info_field(info, "sync_full") != "0" ||
             info_field(info, "sync_partial_ok") != "0" ||
             info_field(info, "master_replid2").find_first_not_of('0') != std::string_view::npos) {
    // connected_slaves counts only the replicas that are up, and one that is down is further behind
    // still. The backlog goes after an hour, and the counts of syncs stay.
    risks.push_back(
        {"it has had a replica or been one, and a replica that takes over may be behind; if there is "
         "none, or it was a `redis-cli --rdb` backup, restart Redis"});
  }
  return risks;
}

// Without `records`, it only adds.
Command script_for(std::span<const core::Add> adds, const RecordWork* records) {
  Command command{"EVAL", std::string{exchange_script}, std::to_string(adds.size() + 2),
                  std::string{fleet_hash}, std::string{marks_hash}};
  const auto append = [&](std::initializer_list<std::string> words) { command.insert(command.end(), words); };
  for (const core::Add& add : adds) command.push_back(add.key);
  for (const core::Add& add : adds)
    append({std::to_string(add.amount), std::to_string(add.above), add.create ? "1" : "0",
            add.has_mark ? "1" : "0"});
  if (records == nullptr) return command;

  for (const core::RecordSwap* swap : records->swaps)
    append({"swap", swap->name, swap->expected_token, swap->record ? packed(*swap->record) : ""});
  const auto append_lookup = [&](const std::string& step, const std::string& name) {
    const bool is_mark = name.starts_with(core::mark_prefix);
    append({step, is_mark ? "2" : "1", name.substr(is_mark ? core::mark_prefix.size() : 0)});
  };
  for (const std::string& name : records->exchange.reads) append_lookup("read", name);
  if (!records->exchange.list_prefix.empty()) append_lookup("list", records->exchange.list_prefix);
  return command;
}

const redisReply& element(const redisReply& array, std::size_t index) {
  if (index >= array.elements) throw std::runtime_error("Redis gave a reply of the wrong shape");
  return *array.element[index];
}

core::Records records_in(const redisReply& script_reply) {
  core::Records records;
  const redisReply& fleet = element(script_reply, 1);
  for (std::size_t i = 0; i < fleet.elements; i += 2)
    records[text_of(element(fleet, i))] = unpacked(text_of(element(fleet, i + 1)));
  const redisReply& marks = element(script_reply, 2);
  for (std::size_t i = 0; i < marks.elements; i += 2) {
    const std::string text = text_of(element(marks, i + 1));
    const auto highest = to_number(text);
    records[core::mark_name(text_of(element(marks, i)))].value =
        highest ? std::to_string(*highest + 1) : text;
  }
  return records;
}

// The identity is master_replid2, where a promoted replica keeps its former primary's ID. The start is
// run_id.
core::Server server_in(std::string_view info) {
  const std::string_view former = info_field(info, "master_replid2");
  const bool has_former = former.find_first_not_of('0') != std::string_view::npos;
  return {std::string{has_former ? former : ""}, std::string{info_field(info, "run_id")}};
}

core::AddResult result_of(const core::Add& add, const redisReply& reply) {
  if (reply.type == REDIS_REPLY_NIL) return core::Missing{};
  try {
    throw_if_error(reply);
    const auto next_value = [&](std::size_t index, auto parse) -> std::uint64_t {
      const redisReply& highest = element(reply, index);
      return highest.type == REDIS_REPLY_NIL ? 0 : parse(text_of(highest)) + 1;
    };
    const std::uint64_t before = next_value(0, counter_value);
    const std::uint64_t mark = next_value(1, mark_value);
    const std::uint64_t end = next_value(2, counter_value);
    if (end == 0)
      return StoreError::refused(
          "its counter or its mark is not an integer as Redis writes them; correct it");
    return core::Counted{segment_ending_at(end, add.amount), before, mark};
  } catch (const StoreError& refusal) {
    return refusal;
  }
}

// A counter's value is the highest one given out, as for apps that INCR it: an add gives (old, new].
class Redis final : public Store, public CounterStore {
 public:
  Redis(const config::Store& config, config::Redis server) : Store(config), server_(std::move(server)) {}

 private:
  void probe() override {
    // Redis decides whether it takes a write before it reads the amount, so this shows that and changes
    // nothing.
    connection_.send({"INCRBY", std::string{fleet_hash}, "probe"});
    connection_.receive();
  }

  core::Added add_many(const std::vector<core::Add>& adds, RecordWork& records) override {
    if (std::ranges::none_of(adds, is_reserved)) {
      const RedisReply reply = run_script(adds, records);
      if (reply->type != REDIS_REPLY_ERROR) {
        core::Added added;
        for (std::size_t i = 0; i < adds.size(); ++i)
          added.push_back(checked_result_of(adds[i], element(element(*reply, 0), i)));
        return added;
      }
      // An ACL that lacks one key turns the whole script down before it runs.
      if (code_of(text_of(*reply)) != "NOPERM") throw records_fault(*reply);
    }
    return add_one_by_one(adds);
  }

  // All scripts go out before the first reply is read, so they share one round trip.
  core::Added add_one_by_one(const std::vector<core::Add>& adds) {
    for (const core::Add& add : adds)
      if (!is_reserved(add)) connection_.send(script_for({&add, 1}, nullptr));
    std::vector<RedisReply> replies;
    for (const core::Add& add : adds)
      if (!is_reserved(add)) replies.push_back(connection_.receive());

    core::Added added;
    auto next = replies.begin();
    for (const core::Add& add : adds) {
      if (is_reserved(add)) {
        added.emplace_back(
            StoreError::refused("that store key holds the fleet's records; change key_format"));
        continue;
      }
      const redisReply& reply = **next++;
      added.push_back(
          checked_result_of(add, reply.type == REDIS_REPLY_ERROR ? reply : element(element(reply, 0), 0)));
    }
    return added;
  }

  static bool is_reserved(const core::Add& add) { return add.key == fleet_hash || add.key == marks_hash; }

  core::AddResult checked_result_of(const core::Add& add, const redisReply& reply) {
    connection_.fail_if_server_fault(reply);
    return result_of(add, reply);
  }

  void swap_and_read(RecordWork& records) override {
    const RedisReply reply = run_script({}, records);
    if (reply->type == REDIS_REPLY_ERROR) throw records_fault(*reply);
  }

  // The work on the records is done unless the reply is an error.
  RedisReply run_script(std::span<const core::Add> adds, RecordWork& records) {
    connection_.send(script_for(adds, &records));
    connection_.send({"INFO", "server"});
    connection_.send({"INFO", "replication"});
    RedisReply reply = connection_.receive();
    const std::optional<std::string> run = connection_.receive_info();
    const std::optional<std::string> replication = connection_.receive_info();
    if (!replication) probe();  // Nothing else would show that it is a replica.
    if (reply->type == REDIS_REPLY_ERROR) return reply;
    records.swaps.clear();
    records.view = {server_in(run.value_or("") + replication.value_or("")), records_in(*reply)};
    return reply;
  }

  static StoreError records_fault(const redisReply& error) {
    return StoreError::no_answer(
        fmt::format("cannot use the fleet's records: Redis answered \"{0}\"; {1} and {2} must be hashes, and "
                    "the user's ACL needs ~{1} ~{2} +eval +get +set +incrby +hget +hset +hdel +hgetall",
                    text_of(error).substr(0, 300), fleet_hash, marks_hash));
  }

  std::vector<Risk> find_risks() override {
    connection_.send({"INFO"});
    const std::optional<std::string> info = connection_.receive_info();
    const std::optional<std::string> fsync = setting("appendfsync");
    std::vector<Risk> risks = info ? risks_in(*info) : std::vector<Risk>{};
    if (!info || !fsync) {
      risks.push_back({"INFO or CONFIG GET is not allowed, so its settings are unknown"});
      return risks;
    }
    if (fsync != "always") risks.push_back({"appendfsync is not always"});
    if (setting("no-appendfsync-on-rewrite") == "yes") risks.push_back({"no-appendfsync-on-rewrite is yes"});
    return risks;
  }

  std::optional<std::string> setting(const std::string& name) {
    connection_.send({"CONFIG", "GET", name});
    const RedisReply reply = connection_.receive();
    if (reply->type == REDIS_REPLY_ERROR) return std::nullopt;
    return reply->elements == 2 ? text_of(*reply->element[1]) : "";
  }

  config::Redis server_;
  RedisConnection connection_{*this, server_};
};

}  // namespace

std::unique_ptr<Store> make_of_type(const config::Store& config, const config::Redis& server) {
#ifndef IDMINT_WITH_REDIS_TLS
  if (config.tls) {
    throw BadInput(
        "this idmintd was built with a hiredis that has no TLS; build it with hiredis 1.0 or later "
        "and hiredis_ssl, or reach Redis through a local TLS tunnel");
  }
#endif
  return std::make_unique<Redis>(config, server);
}

}  // namespace idmint::stores
