#include <sysexits.h>

#include <clocale>
#include <csignal>
#include <functional>
#include <span>

#include <CLI/CLI.hpp>

#include "client-lib/cli/commands/commands.hpp"
#include "client-lib/cli/help.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "client-lib/src/connection.hpp"
#include "protocol/base/text.hpp"
#include "protocol/ids/presets.hpp"

namespace idmint::cli {
namespace {

std::uint64_t parse_count(std::string_view text) { return parse_number(text, 1, INT64_MAX); }

// Values stay text until our own parsers see them: CLI11's would read "010" as eight.
struct Arguments {
  Text socket, timeout, paused_name;
  std::string name = "snowflake";
  std::string count = "1";
  std::string span = "10s";
  std::string folder, program, store;
  std::vector<std::string> names, command;
  RunFlags run;
  FormatFlags format;
  DecodeFlags decode;
  EncodeFlags encode;
  RangeFlags range;
  BackfillFlags backfill;
  SqlFlags sql;
  StatusFlags status;
  RaiseFlags raise;
  RecoverFlags recover;
  bool json = false;
  bool raw = false;
  bool moved = false;
  bool restored = false;
  bool for_fleet = false;
  bool is_sole_writer = false;

  [[nodiscard]] Target target() const {
    if (socket && socket->empty()) throw BadInput("--socket is empty; give a path, or leave the flag out");
    const Millis given = read_flag("--timeout", timeout.value_or("0"), parse_duration);
    return {client::socket_path(socket ? socket->c_str() : nullptr), given == 0ms ? default_timeout : given,
            given != 0ms};
  }
};

CLI::Option* add_text(CLI::App& app, const std::string& name, const char* type, Text& into,
                      const std::string& help) {
  return app.add_option_function<std::string>(
                name, [&into](const std::string& text) { into = text; }, help)
      ->type_name(type);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "idmint " IDMINT_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("Example:\n  idmint next -n 3 | idmint decode\n" + std::string{general_help});
    add_next();
    add_decode();
    add_encode();
    add_range();
    add_backfill();
    add_sql();
    add_commands_for_scripts();
    add_admin_commands();
    add_store_commands();
  }

  int run(int argc, char** argv) {
    // The command's words never reach CLI11, which would split one like "[a,b]".
    if (argc > 1 && argv[1] == std::string_view{"run"}) {
      char** hyphens = std::find(argv, argv + argc, std::string_view{"--"});
      args_.command.assign(std::min(hyphens + 1, argv + argc), argv + argc);
      argc = static_cast<int>(hyphens - argv);
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      throw BadInput(explain(error, {argv + 1, argv + argc}));
    }
    if (action_) return action_();
    print(app_.help());  // that of `store`, if the words end there
    return EX_USAGE;
  }

 private:
  std::string explain(const CLI::ParseError& error, std::span<char*> words) {
    CLI::App* command = &app_;
    std::string path = "idmint";
    for (const std::string word : words) {
      const auto commands = texts_of(command->get_subcommands({}), &CLI::App::get_name);
      if (commands.empty()) break;
      if (std::ranges::count(commands, word) == 0) {
        return fmt::format("{} is not a command{} {} one of these, and put options after it: {}", quote(word),
                           did_you_mean(word, commands),
                           command == &app_ ? "Start with" : fmt::format("Follow `{}` with", path),
                           join(commands, ", "));
      }
      command = command->get_subcommand(word);
      path += ' ' + word;
    }
    return fmt::format("{}; see `{} --help`", error.what(), path);
  }

  CLI::App& add(const char* name, const char* summary, const char* example,
                const std::function<int()>& action) {
    return add_to(app_, name, summary, example, action);
  }

  CLI::App& add_to(CLI::App& parent, const char* name, const char* summary, const char* example,
                   const std::function<int()>& action) {
    CLI::App& command = *parent.add_subcommand(name, summary);
    add_text(command, "--socket", "PATH", args_.socket,
             fmt::format("The daemon's socket, or tcp://HOST:PORT (default: IDMINT_SOCKET, or {})",
                         default_socket));
    add_text(command, "--timeout", "DURATION", args_.timeout,
             "How long to wait for the daemon, also for one that is still starting (default: 5s)");
    const std::string_view details = details_of(name);
    command.footer(fmt::format("{}{}Example:\n  {}", details, details.empty() ? "" : "\n\n", example));
    command.callback([this, action] { action_ = action; });
    return command;
  }

  void add_format(CLI::App& command, const char* zone_help) {
    FormatFlags& format = args_.format;
    auto* generator = add_text(command, "--generator", "NAME", format.generator,
                               "Ask the daemon for this generator's layout");
    generator->excludes(
        add_text(command, "--layout", "LAYOUT", format.layout,
                 fmt::format(
                     "{}, uuid7, ulid, or name:bits,... (default: that of the daemon's snowflakes, or else "
                     "twitter)",
                     join(texts_of(presets(), &Preset::name), ", "))),
        add_text(command, "--epoch", "TIME", format.epoch,
                 "When the time field is 0, as RFC 3339 or Unix milliseconds (default: the layout's)"),
        add_text(command, "--tick", "DURATION", format.tick, "The time field's unit (default: the layout's)"),
        add_text(command, "--utc-offset", "OFFSET", format.utc_offset,
                 "A daily generator's utc_offset, like +08:00"));
    add_text(command, "--zone", "ZONE", format.zone,
             fmt::format("{}, like UTC, Asia/Shanghai or +08:00", zone_help));
  }

  // For a command that turns times into IDs.
  void add_flags_for_reading_times(CLI::App& command) {
    add_format(command, "The zone of times that have no offset");
    add_text(command, "--date-order", "dmy|mdy", args_.format.date_order,
             "Whether 03/04/2023 is 3 April (dmy) or March 4 (mdy)");
    add_raw(command, args_.format.raw);
  }

  void add_json(CLI::App& command) {
    command.add_flag("--json", args_.json, "Print JSON, with IDs as strings");
  }

  static void add_raw(CLI::App& command, bool& into) {
    command.add_flag("--raw", into, "Print the number or UUID of a generator that has a text form");
  }

  void add_next() {
    CLI::App& next_ids = add("next", "Print new IDs, one a line", "idmint next orders -n 10", [this] {
      return next(args_.target(), args_.name, read_flag("--count", args_.count, parse_count), args_.raw);
    });
    next_ids.add_option("NAME", args_.name, "A generator, or GENERATOR:KEY (default: snowflake)")
        ->type_name("");
    next_ids.add_option("-n,--count", args_.count, "How many (default: 1)")->type_name("COUNT");
    add_raw(next_ids, args_.raw);
  }

  void add_decode() {
    DecodeFlags& flags = args_.decode;
    CLI::App& command =
        add("decode", "Show the time and fields in IDs", "idmint decode 175928847299117063 --layout discord",
            [this] { return decode(args_.target(), args_.format, args_.decode, args_.json); });
    command
        .add_option("ID", flags.ids, "Integers, UUIDs or text IDs (default: one a line from standard input)")
        ->type_name("");
    add_text(command, "--column", "NAME|NUMBER", flags.column, "Read this column of a table")
        ->excludes(command.add_flag("--find", flags.find, "Pick IDs out of any text, such as a log"));
    add_format(command, "Show times in this zone");
    add_json(command);
  }

  void add_encode() {
    EncodeFlags& flags = args_.encode;
    CLI::App& command = add("encode", "Write numbers or UUIDs as a generator's text, one a line",
                            "idmint encode --generator customers 017f22e2-79b0-7cc3-98c4-dc0c0c07398f",
                            [this] { return encode(args_.target(), args_.encode); });
    command.add_option("ID", flags.ids, "Integers or UUIDs (default, or -: one a line from standard input)")
        ->type_name("");
    add_text(command, "--generator", "NAME", flags.generator, "Ask the daemon for this generator's text form")
        ->required();
    add_text(command, "--column", "NAME|NUMBER", flags.column, "Read this column of a table");
  }

  void add_range() {
    RangeFlags& flags = args_.range;
    CLI::App& command = add("range", "Print LOW and HIGH, so that LOW <= id < HIGH selects a span of time",
                            "idmint range --day 2026-12-01 --zone Asia/Shanghai --sql id",
                            [this] { return range(args_.target(), args_.format, args_.range, args_.json); });
    auto* from = add_text(command, "--from", "TIME", flags.from,
                          "The span's start, like 2026-12-01T10:00:00Z or \"1h ago\"");
    auto* to = add_text(command, "--to", "TIME", flags.to, "Its end, which is not included (default: now)");
    add_text(command, "--day", "DATE", flags.day, "A whole day in --zone, like 2026-12-01 or yesterday")
        ->excludes(from, to);
    add_text(command, "--sql", "COLUMN", flags.sql, "Print a condition on this column, for a WHERE clause");
    add_flags_for_reading_times(command);
    add_json(command);
  }

  void add_backfill() {
    BackfillFlags& flags = args_.backfill;
    CLI::App& command = add("backfill", "Make IDs for old rows: a time a line in, an ID a line out",
                            "idmint backfill --node 1023 --generator orders < created_at.txt > ids.txt",
                            [this] { return backfill(args_.target(), args_.format, args_.backfill); });
    add_text(command, "--node", "N", flags.node,
             "A node number (worker ID) that no host or older generator has had; it is then reserved for "
             "backfills");
    auto* column =
        add_text(command, "--column", "NAME|NUMBER", flags.column, "Read the times from this column");
    add_text(command, "--key-column", "NAME|NUMBER", flags.key_column,
             "Fill the layout's @field from this column")
        ->needs(column);
    add_flags_for_reading_times(command);
  }

  void add_sql() {
    SqlFlags& flags = args_.sql;
    CLI::App& command = add("sql", "Print a function that makes snowflakes inside a database",
                            "idmint sql postgres --node 1023 --table orders | psql shop",
                            [this] { return sql(args_.target(), args_.sql); });
    command.add_option("SERVER", flags.dialect, "postgres, or mysql for MySQL and MariaDB")
        ->type_name("")
        ->check(CLI::IsMember({"postgres", "mysql"}).description(""))
        ->required();
    command
        .add_option("--node", flags.node,
                    "A node number (worker ID) that no host or other database has had; it is then set aside")
        ->type_name("N")
        ->required();
    command.add_option("--generator", flags.generator, "Use this generator's layout (default: snowflake)")
        ->type_name("NAME");
    auto* table = add_text(command, "--table", "NAME", flags.table, "Also make it fill this table's key");
    command.add_option("--column", flags.column, "That key's column (default: id)")
        ->type_name("NAME")
        ->needs(table);
  }

  void add_commands_for_scripts() {
    add("ping", "Exit 0 if the daemon answers", "idmint ping --socket tcp://127.0.0.1:7390",
        [this] { return ping(args_.target()); });

    add("ready", "Exit 0 if generators can issue now, spending no ID; with --timeout, wait until they can",
        "idmint ready orders --timeout 30s", [this] { return ready(args_.target(), args_.names); })
        .add_option("NAME", args_.names, "Generators (default: all)")
        ->type_name("");

    CLI::App& with_daemon =
        add("run", "Run `-- COMMAND...` with a private development daemon in IDMINT_SOCKET",
            "idmint run --config idmint.yaml -- make test", [this] {
              if (!app_.get_subcommand("run")->remaining().empty()) args_.command.clear();
              return cli::run(args_.run, args_.command);
            });
    with_daemon.allow_extras();  // so that a command without its hyphens gets our own message
    hide_target(with_daemon);
    add_text(with_daemon, "--config", "FILE", args_.run.config,
             "Serve this config's generators, without their stores");
    add_text(with_daemon, "--state-dir", "DIR", args_.run.state_dir,
             "Keep the counters there (default: in memory)");
    add_text(with_daemon, "--tcp", "HOST:PORT", args_.run.tcp, "Also listen on TCP");
    add_text(with_daemon, "--http", "HOST:PORT", args_.run.http, "Also serve HTTP");
    add_text(with_daemon, "--daemon", "PATH", args_.run.program,
             "The idmintd to run (default: the one beside idmint)");
  }

  // For a command that starts a daemon of its own.
  static void hide_target(CLI::App& command) {
    for (const char* unused : {"--socket", "--timeout"}) command.get_option(unused)->group("");
  }

  // For a command that uses Target::for_fleet().
  static void show_fleet_timeout(CLI::App& command) {
    command.get_option("--timeout")
        ->description("How long to wait for the daemon and its fleet (default: 60s)");
  }

  void add_name_and_fleet(CLI::App& command) {
    add_text(command, "NAME", "", args_.paused_name, "A generator (default: all)");
    command.add_flag("--fleet", args_.for_fleet,
                     "On every host that shares the store, and on new ones; waits up to 60s by default");
  }

  CLI::App& add_store_command(const char* name, const char* summary, const char* example,
                              const std::function<int()>& action) {
    CLI::App& command = add_to(*app_.get_subcommand("store"), name, summary, example, action);
    show_fleet_timeout(command);
    command.add_option("STORE", args_.store, "A name under `stores` in the config")
        ->type_name("")
        ->required();
    return command;
  }

  void add_store_commands() {
    app_.add_subcommand("store", "Set up a shared store, list its hosts, or recover after it lost data")
        ->require_subcommand(0, 1)
        ->footer("Example:\n  sudo idmint store init db\n\n`idmint store COMMAND --help` says more.");

    add_store_command(
        "init", "Make the store's tables, or print their SQL, and set its fleet up; safe to repeat",
        "sudo idmint store init db",
        [this] { return store_init(args_.target().for_fleet(), args_.store, args_.is_sole_writer); })
        .add_flag(
            "--sole-writer", args_.is_sole_writer,
            "Confirm that nothing else writes to its counters any more, such as Leaf or an older idmintd");

    add_store_command("hosts", "Show the hosts that use the store, and which have answered a roll call",
                      "idmint store hosts db --json",
                      [this] { return store_hosts(args_.target().for_fleet(), args_.store, args_.json); })
        .add_flag("--json", args_.json, "Print JSON");

    RecoverFlags& flags = args_.recover;
    CLI::App& recover = add_store_command(
        "recover", "Say what happened to the store and what to run; with --incident, end its roll call",
        "sudo idmint store recover db",
        [this] { return store_recover(args_.target().for_fleet(), args_.store, args_.recover); });
    add_text(recover, "--incident", "CODE", flags.incident,
             "The code that this command shows when it has no flags");
    add_text(recover, "--highest", "FILE", flags.highest,
             "Continue above these IDs: lines like tickets:acme,5120, or - for standard input");
    add_text(recover, "--skip", "N", flags.skip, "Advance every counter by N");
    recover.add_flag("--no-loss", flags.no_loss, "Confirm that the store has lost nothing");
  }

  void add_admin_commands() {
    CLI::App& show = add("status", "Show the daemon's health; exit 0 if ok, 1 if degraded, 2 if unreachable",
                         "idmint status --json", [this] { return status(args_.target(), args_.status); });
    auto* json = show.add_flag("--json", args_.status.json, "Print JSON");
    auto* metrics = show.add_flag("--prometheus", args_.status.prometheus, "Print metrics for Prometheus");
    metrics->excludes(json);
    show.add_flag("--watch", args_.status.watch, "Show rates and the busiest clients live, until q or Ctrl-C")
        ->excludes(json, metrics);

    CLI::App& raise_floor =
        add("raise", "Make a generator's or a key's later IDs greater than a given one; it never lowers",
            "sudo idmint raise invoices --above 52000",
            [this] { return raise(args_.target(), args_.name, args_.raise); });
    raise_floor.add_option("NAME", args_.name, "A generator, or GENERATOR:KEY")->type_name("")->required();
    raise_floor.add_option("--above", args_.raise.above, "The highest ID in use")
        ->type_name("ID")
        ->required();
    raise_floor.add_flag("--dry-run", args_.raise.dry_run,
                         "Show the old and the new value, and raise nothing");
    raise_floor.add_flag("-y,--yes", args_.raise.yes, "Allow a huge jump, and don't ask about a new key");
    show_fleet_timeout(raise_floor);

    add_name_and_fleet(add("pause", "Issue no IDs until `resume`, even after a restart",
                           "sudo idmint pause invoices",
                           [this] { return pause(args_.target(), args_.paused_name, args_.for_fleet); }));
    add_name_and_fleet(add("resume", "End a pause", "sudo idmint resume",
                           [this] { return resume(args_.target(), args_.paused_name, args_.for_fleet); }));

    add("reload", "Have the daemon read its config again; prints what changed, or why nothing did (exit 1)",
        "sudo idmint reload", [this] { return reload(args_.target()); });

    add("accept-clock", "Trust a clock that has jumped far ahead; IDs can't come back from that time",
        "date -u && sudo idmint accept-clock", [this] { return accept_clock(args_.target()); });

    CLI::App& adopt_state =
        add("adopt", "Say what happened to a state that was copied, so that it can be used",
            "sudo idmint adopt --restored", [this] {
              if (args_.moved == args_.restored)
                throw BadInput(
                    "give --moved if this is the only copy and is current, or else --restored; see `idmint "
                    "adopt --help`");
              return adopt(args_.target(), args_.restored);
            });
    adopt_state.add_flag("--moved", args_.moved,
                         "It is the only copy, and no ID was issued since it was made");
    adopt_state.add_flag("--restored", args_.restored,
                         "It may be old: timestamps continue from now, and local counters wait for `raise`");

    add("acknowledge", "Clear the problem duplicates_possible, once you have looked for duplicates",
        "sudo idmint acknowledge", [this] { return acknowledge(args_.target()); });

    add("nodes", "Show which host holds which node number (worker ID)", "idmint nodes --json", [this] {
      return nodes(args_.target(), args_.json);
    }).add_flag("--json", args_.json, "Print JSON");

    CLI::App& check =
        add("verify", "Test a disk: kill a temporary daemon there under load, and look for duplicates",
            "idmint verify /var/tmp --for 30s", [this] {
              return verify(args_.folder, args_.program, read_flag("--for", args_.span, parse_duration));
            });
    hide_target(check);
    check.add_option("FOLDER", args_.folder, "A folder on that disk; the running daemon is left alone")
        ->type_name("")
        ->required();
    check.add_option("--for", args_.span, "How long (default: 10s)")->type_name("DURATION");
    check.add_option("--daemon", args_.program, "The idmintd to run (default: the one beside idmint)")
        ->type_name("PATH");
  }

  CLI::App app_{"idmint takes and decodes unique database keys, and manages idmintd.", "idmint"};
  Arguments args_;
  std::function<int()> action_;
};

}  // namespace
}  // namespace idmint::cli

int main(int argc, char** argv) try {
  std::signal(SIGPIPE, SIG_IGN);
  std::setlocale(LC_CTYPE, "C.UTF-8");  // for the widths of names in tables
  return idmint::cli::CommandLine{}.run(argc, argv);
} catch (const idmint::cli::ReaderGone&) {
  return 0;
} catch (const idmint::Error& failure) {
  idmint::cli::complain_in_lines(failure.what());
  return failure.code() == IDMINT_ERR_NO_DAEMON || failure.code() == IDMINT_ERR_NO_PERMISSION ? 2 : 1;
} catch (const idmint::BadInput& error) {
  idmint::cli::complain(error.what());
  return EX_USAGE;
} catch (const std::exception& error) {
  idmint::cli::complain(error.what());
  return 1;
}
