#include <unistd.h>

#include "client-lib/cli/daemon.hpp"
#include "client-lib/cli/decode/id_finder.hpp"
#include "client-lib/cli/decode/printer.hpp"
#include "client-lib/cli/input/errors.hpp"
#include "client-lib/cli/input/pipe.hpp"
#include "client-lib/cli/input/table_reader.hpp"
#include "client-lib/cli/terminal/output.hpp"

namespace idmint::cli {
namespace {

Decoder::Hosts ask_for_hosts(const Target& target) {
  Decoder::Hosts hosts;
  try {
    for (const Json& node : ask_daemon(target, Op::nodes)) {
      for (const Json& tenure : node.at("history")) {
        hosts[node.at("node")].push_back({tenure.at("host"), parse_time(tenure.at("from").get<std::string>()),
                                          parse_time(tenure.at("until").get<std::string>())});
      }
    }
  } catch (const Error& failure) {
    complain(fmt::format("hosts can't be named: {}", failure.what()));
  }
  return hosts;
}

std::string file_hint(const std::string& path) {
  return fmt::format("{} is a file, not an ID; to decode what is in it, run `idmint decode < FILE`",
                     quote(path));
}

class DecodeCommand final : public RowHandler {
 public:
  DecodeCommand(const Target& target, const FormatFlags& flags, bool json)
      : zone_(choose_zone(flags)),
        format_(choose_format(target, flags)),
        expects_base32_(format_.spelling == Spelling::base32 || format_.layout.name() == "tsid"),
        decoder_(format_, !flags.names_a_layout(),
                 format_.nodes_in_store ? ask_for_hosts(target) : Decoder::Hosts{}),
        append_(json ? append_json : append_text) {}

  int read_arguments(const std::vector<std::string>& ids) {
    for (const std::string& text : ids) {
      try {
        const auto id = read(text);
        if (!id) throw BadInput("an argument is empty; give an ID");
        show(*id);
      } catch (const Unrecognised& error) {
        const bool is_file = ::access(text.c_str(), F_OK) == 0;
        pipe_.fail(
            0, is_file ? file_hint(text)
                       : fmt::format("{}. To read a file, put < before its name; to search text, add --find",
                                     error.what()));
      } catch (const BadInput& error) {
        pipe_.fail(0, error.what());
      }
    }
    return pipe_.finish();
  }

  int read_table(const Text& column) {
    TableReader table{column ? std::vector{*column} : std::vector<std::string>{}, *this};
    pipe_.read_into(table);
    if (nulls_ > 0) pipe_.note(fmt::format("rows that have no ID: {}", with_commas(nulls_)));
    return pipe_.finish();
  }

  int find(const std::vector<std::string>& texts) {
    IdFinder finder{format_, expects_base32_, wall_clock(), [this](const PastedId& id) { show(id); }};
    for (const std::string& text : texts) {
      const std::uint64_t before = shown_;
      finder.feed(text);
      finder.finish();
      if (shown_ == before && ::access(text.c_str(), F_OK) == 0) pipe_.fail(0, file_hint(text));
    }
    if (texts.empty()) pipe_.read_into(finder);
    if (shown_ == 0)
      pipe_.note(fmt::format("found no ID; numbers were tried in the layout {}", format_.label));
    return pipe_.finish();
  }

 private:
  void take(std::uint64_t /*line*/, std::span<const std::string_view> cells) override {
    show(*read(cells[0]));
  }
  void skip(std::uint64_t /*line*/, Why why) override { nulls_ += why == Why::null ? 1 : 0; }
  void fail(std::uint64_t line, std::string_view message) override { pipe_.fail(line, message); }

  [[nodiscard]] std::optional<PastedId> read(std::string_view text) const {
    return format_.ulid ? read_as_ulid(text) : read_any_id(text, expects_base32_);
  }

  void show(const PastedId& id) {
    if (!format_.assumption.empty() && std::holds_alternative<std::uint64_t>(id.value))
      pipe_.note(std::exchange(format_.assumption, {}));
    append_(decoder_.decode(id), zone_, pipe_.output());
    ++shown_;
  }

  std::optional<Zone> zone_;
  IdFormat format_;
  bool expects_base32_;
  Decoder decoder_;
  decltype(&append_text) append_;
  Pipe pipe_;
  std::uint64_t shown_ = 0;
  std::uint64_t nulls_ = 0;
};

}  // namespace

int decode(const Target& target, const FormatFlags& format, const DecodeFlags& flags, bool json) {
  if (flags.column && !flags.ids.empty())
    throw BadInput("--column is for a table on standard input; run `idmint decode --column NAME < FILE`");
  DecodeCommand command{target, format, json};
  if (flags.find) return command.find(flags.ids);
  return flags.ids.empty() ? command.read_table(flags.column) : command.read_arguments(flags.ids);
}

}  // namespace idmint::cli
