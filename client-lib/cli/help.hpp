#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// The paragraphs of --help that follow the options. Together with those, they are the commands' reference.
// Each starts with a line break only so that its lines align here.
namespace idmint::cli {

inline constexpr std::string_view general_help = R"(
`idmint COMMAND --help` says more. Options follow the command.
A DURATION has a unit: ms, s, m, h or d.

Anyone who may use the socket, usually the group idmint, can take IDs and read the status. Only root
and the daemon's own user, on its Unix socket, may run raise, pause, resume, reload, accept-clock,
adopt, acknowledge, store init and store recover.

Environment:
  IDMINT_SOCKET         The daemon's socket, or tcp://HOST:PORT
  IDMINT_PASSWORD_FILE  A file whose first line is the password for TCP
  NO_COLOR              Turns colour off, which is used only on a terminal

Exit status:
  0   Success
  1   Refused, timed out, or answered with no; or an ID or a row is invalid
  2   The daemon can't be reached
  64  The command line is wrong, or does not fit the input)";

struct CommandHelp {
  std::string_view command;  // its last word
  std::string_view details;
};

inline constexpr auto command_help = std::to_array<CommandHelp>({
    {"next", R"(
A KEY names a counter of its own, as in sequence:refunds, or is the number for a layout's @field. A
generator that has a text form, such as a serial or a TypeID, gives that text.)"},

    {"decode", R"(
It reads integers, UUIDs, ULIDs, TypeIDs and base32 text, also in quotes or in a URL. A table may be
CSV, tab-separated, or as psql or mysql prints it. A wrong layout gives wrong times without an
error, so prefer --generator. With no layout option, a note says if the layout had to be assumed.
With --layout ulid, 128 bits in hex, in decimal or in a UUID's form are read as a ULID.)"},

    {"encode", R"(
The text is what `idmint next` would have printed, such as a TypeID, and no ID is spent. Input is read
as by `decode`, which also does the opposite. Headers, empty rows and NULLs give no line. Text that is
in the generator's form already passes through. A serial has only text, so it is refused.)"},

    {"range", R"(
A TIME is like 2026-12-01T10:00:00Z or as most programs print one, Unix milliseconds, @ and Unix
seconds, now, or "1h ago". One without an offset from UTC needs --zone, also if it has a name such
as CST. A tick that the span only touches is taken whole.)"},

    {"backfill", R"(
It reads times in any order from standard input. A header gets an empty line, so the output lines up
with the input. If any row fails, no ID is printed, and the exit status is 0 only if all were
written.

A node number that the daemon has used or could claim is refused. So is a run that could repeat an
earlier one's IDs, unless it has the same input, or that input with rows added at the end.)"},

    {"sql", R"(
The function is idmint_NAME(), and needs no daemon once it is made. With --table, the SQL also makes
it a column default in PostgreSQL, or adds a trigger in MySQL. Write those names exactly, with no
quotes. The SQL is safe to run again, but only in one database: each needs a --node of its own.)"},

    {"ping", R"(
It needs no password, and succeeds whatever the daemon's health, so it suits a liveness probe.)"},

    {"ready", R"(
It prints nothing unless it fails, and suits a readiness probe or a start-up script.)"},

    {"run", R"(
The daemon is idmintd --dev on a temporary socket, and ends with the command. The exit status is the
command's. Its IDs are for tests only: another run can give the same ones.)"},

    {"status", R"(
Each problem and warning comes with its code and its cure.)"},

    {"raise", R"(
It prints the old and the new value, and can't be undone. For a sequence or a serial in a store, it
holds for every host. On a terminal it asks before a huge jump or a new key. With no terminal, a
huge jump needs --yes.)"},

    {"pause", R"(
During the first minute requests wait, up to their own timeouts. After that they are refused at
once. With --fleet, the pause is kept in the generator's store.)"},

    {"resume", R"(
It ends this host's pauses, or with --fleet those that are kept in the store.)"},

    {"reload", R"(
It also reads the password files again, closes no connection, and names the settings that need a
restart. If the config is refused, nothing changes.)"},

    {"accept-clock", R"(
Check the clock first. If it is wrong, timestamps stay in the future even after you correct it.)"},

    {"verify", R"(
It reports the number of IDs checked, any duplicates, and how long the disk takes to sync.)"},

    {"hosts", R"(
HEARD is when a host last wrote to the store. SIGNED is whether it has answered a roll call: the
check that all hosts make when the store may have lost data, as after a failover or a restore.)"},

    {"recover", R"(
When the store may have lost data, all hosts check in with what they have used: a roll call. If that
can't show the counters to be safe, it waits for this command. With no options, it says why and
changes nothing. To end the roll call, give --incident and one of --highest, --skip and --no-loss.)"},
});

// Empty for a command whose summary and options say all.
inline std::string_view details_of(std::string_view command) {
  const auto* found = std::ranges::find(command_help, command, &CommandHelp::command);
  return found != command_help.end() ? found->details.substr(1) : "";
}

}  // namespace idmint::cli
