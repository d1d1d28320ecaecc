#include "client-lib/cli/backfill/ledger.hpp"
#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/sql/function.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

// PostgreSQL would cut a longer name short, and could then take it for another.
std::string checked_sql_name(std::string_view what, std::string name) {
  constexpr std::size_t max_bytes = 63;
  if (name.empty() || name.size() > max_bytes || !is_printable(name) ||
      name.find('\\') != std::string::npos) {
    throw BadInput("{} {} can't be a name in SQL; use 1 to {} bytes, with no backslash or control character",
                   what, quote(name), max_bytes);
  }
  return name;
}

std::optional<SqlFunction::Column> column_to_fill(const SqlFlags& flags) {
  if (!flags.table) return std::nullopt;
  if ((*flags.table + flags.column).find('.') != std::string::npos)
    throw BadInput("--table and --column take one name each, with no dot; run the SQL in the table's schema");
  return {{checked_sql_name("the table", *flags.table), checked_sql_name("the column", flags.column)}};
}

std::optional<std::uint64_t> key_of_column(const SqlFunction& function, std::string_view key) {
  const Field* field = function.layout.caller_field();
  if (field != nullptr && function.column) {
    if (key.empty()) {
      throw BadInput(
          "the layout's {} needs a value; give one for the whole table, like --generator NAME:21, or leave "
          "--table out and pass each row's to the function",
          field->name);
    }
    return read_flag("--generator", key, [](auto text) { return parse_number(text, 0, UINT64_MAX); });
  }
  if (key.empty()) return std::nullopt;
  throw BadInput("a key is only for --table with a layout that has an @field; leave it out");
}

// What `start_after` or `raise` has told the generator to stay above.
std::uint64_t floor_of(const Target& target, std::string_view name) {
  const Json status = ask_daemon(target, Op::status);
  for (const Json& generator : status.at("generators")) {
    if (generator.at("name").get<std::string>() == name && !generator.at("floor").is_null())
      return parse_number(generator.at("floor").get<std::string>(), 0, max_id);
  }
  return 0;
}

// As a backfill's run, the function has every ID of its node from its first on. Printing it again for the
// same kind of server is the same run.
BackfillRun run_of(const SqlFunction& function, std::string_view dialect, const BackfillRuns& earlier) {
  const std::uint32_t digest = checksum_of(fmt::format("{} {}", dialect, function.signature()));
  const auto same = std::ranges::find_if(
      earlier, [&](const BackfillRun& run) { return run.is_sql_function() && run.digest == digest; });
  if (same != earlier.end()) return *same;
  return {.node = function.node,
          .lowest_id = function.layout.lower_bound(function.layout.tick_at(wall_clock())),
          .highest_id = max_id,
          .digest = digest};
}

}  // namespace

int sql(const Target& target, const SqlFlags& flags) {
  const auto [generator, key] = split_name(flags.generator);
  const IdFormat format = choose_format(target, {.generator = flags.generator});
  const Layout& layout = format.layout;
  if (layout.max_node() == 0) {
    throw BadInput(
        "the IDs of {} have no node number to keep a database's apart from the hosts'; name a snowflake "
        "generator, or use the PostgreSQL extension",
        quote(generator));
  }
  SqlFunction function{.name = checked_sql_name("the function", fmt::format("idmint_{}", generator)),
                       .layout = layout,
                       .node = read_flag("--node", flags.node,
                                         [&](auto text) { return parse_number(text, 0, layout.max_node()); }),
                       .column = column_to_fill(flags)};
  function.key = key_of_column(function, key);

  const Ledger ledger{target, layout, function.node};
  const BackfillRun run = run_of(function, flags.dialect, ledger.earlier());
  function.first_tick = std::max(layout.tick_at(layout.time_of(run.lowest_id)),
                                 layout.first_tick_above(floor_of(target, generator)));
  if (function.first_tick >= function.end_tick())
    throw BadInput("the layout of {} has no time left; give it a later epoch", quote(generator));
  ledger.record(run, {});

  print(
      fmt::format("-- Printed by `idmint sql {}`: snowflakes in the layout {}, under node {}.\n"
                  "-- The node number is this database's alone. Give each other database, shard or writable "
                  "copy its own.\n"
                  "{}",
                  flags.dialect, format.label, function.node,
                  flags.dialect == "postgres" ? postgres_script(function) : mysql_script(function)));
  return 0;
}

}  // namespace idmint::cli
