#include <deque>
#include <utility>

#include <boost/unordered/unordered_flat_map.hpp>

#include "client-lib/cli/backfill/ledger.hpp"
#include "client-lib/cli/backfill/run_tracker.hpp"
#include "client-lib/cli/input/characters.hpp"
#include "client-lib/cli/input/pipe.hpp"
#include "client-lib/cli/input/table_reader.hpp"
#include "client-lib/cli/terminal/output.hpp"
#include "protocol/ids/form.hpp"
#include "protocol/ids/id_style.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::cli {
namespace {

// Hands out each pair of a tick and a sequence number once, in whatever order ticks are asked for. Its memory
// grows with the number of ticks in use.
class TickSlots {
 public:
  struct Slot {
    Tick tick = 0;
    std::uint64_t sequence = 0;
  };

  explicit TickSlots(std::uint64_t last_sequence) : last_sequence_(last_sequence) {}

  // The next slot of the first tick that has one, from `wanted` on. `wanted` is not negative.
  Slot take(Tick wanted) {
    Tick tick = wanted;
    std::int64_t* use = &uses_[tick];
    while (*use < 0) use = &uses_[tick = -*use];

    const auto sequence = static_cast<std::uint64_t>(*use);
    *use = sequence == last_sequence_ ? -(tick + 1) : *use + 1;

    // A bulk insert gives millions of rows one time, so later ones must not walk over all the full ticks.
    for (Tick full = wanted; full != tick;) full = -std::exchange(uses_[full], -tick);
    return {tick, sequence};
  }

 private:
  std::uint64_t last_sequence_;

  // How many slots of a tick are taken. For one that is full, the negative of a later tick to try.
  boost::unordered_flat_map<Tick, std::int64_t> uses_;
};

std::uint64_t choose_node(const IdFormat& format, const Text& flag) {
  if (format.uuid7) return 0;  // Random bits keep UUIDs apart.
  if (format.layout.max_node() == 0) {
    throw BadInput(
        "the layout {} has no node number, so nothing would keep these IDs apart from others; use a "
        "snowflake or uuid7 generator",
        format.label);
  }
  if (!flag) throw BadInput("give --node N, with a node number that no host has used or will use");
  return read_flag("--node", *flag,
                   [&](std::string_view text) { return parse_number(text, 0, format.layout.max_node()); });
}

std::uint64_t read_key(std::string_view text) {
  const auto number = to_number(unwrap(text));
  if (!number) throw BadInput("the key {} is not a whole number; check --key-column", quote(text));
  return *number;
}

// The key of all rows, if it is in the generator's name. 0 if there is none, or each row has its own.
std::uint64_t choose_key(const Layout& layout, const Text& generator, const BackfillFlags& flags) {
  const std::string_view key = generator ? split_name(*generator).key : "";
  const Field* field = layout.caller_field();
  if (field == nullptr && (flags.key_column || !key.empty()))
    throw BadInput("the layout has no @field for a key to fill; leave the key out");
  if (field != nullptr && flags.key_column.has_value() == !key.empty()) {
    throw BadInput(
        "the layout's {} needs one value for each row; give either --column and --key-column, or one key for "
        "all rows, like --generator NAME:21",
        field->name);
  }
  if (key.empty()) return 0;
  return read_flag("--generator", key,
                   [](std::string_view text) { return parse_number(text, 0, UINT64_MAX); });
}

// Prints one line for each line of the input, so that the two can be laid side by side. It is empty if that
// line is no row. Nothing is printed until the whole run is known to repeat no other, and nothing if a row
// fails, since correcting that row can change the IDs of others.
class BackfillCommand final : public RowHandler {
 public:
  BackfillCommand(IdFormat format, TimeReader times, std::vector<std::string> columns, std::uint64_t node,
                  std::uint64_t key, std::optional<Ledger> ledger)
      : format_(std::move(format)),
        times_(std::move(times)),
        table_(std::move(columns), *this),
        node_(node),
        key_(key),
        slots_(format_.layout.sequence().max()),
        ledger_(std::move(ledger)),
        tracker_(node, ledger_ ? ledger_->earlier() : BackfillRuns{}) {}

  int run() try {
    pipe_.read_into(*this);
    if (pipe_.has_failed()) {
      pipe_.note("no ID was printed; correct those rows, and run it again");
      return pipe_.finish();
    }
    if (ledger_ && tracker_.has_ids()) ledger_->record(tracker_.run(), tracker_.extended());
    print_ids();
    if (headings_ > 1) note_count(headings_, "lines that were taken for titles or headers, and got no ID");
    note_count(gaps_, "empty lines among the times, which got no ID");
    note_count(ambiguous_, "times that came twice, as clocks went back, and were taken as the first");
    note_count(moved_, fmt::format("rows whose tick was full, and whose IDs are dated up to {} later",
                                   format_duration(most_moved_ * format_.layout.tick())));
    return pipe_.finish();
  } catch (const ReaderGone&) {
    // A script loads the IDs if the exit status is 0, so that must mean all of them.
    throw std::runtime_error("the output was closed before every row had its ID; write it to a file");
  }

  void feed(std::string_view piece) {
    latest_ = wall_clock() + max_clock_skew;
    table_.feed(piece);
    assign_ids();
  }

  void finish() {
    table_.finish();
    assign_ids();
  }

 private:
  static constexpr std::uint64_t no_id = UINT64_MAX;

  struct Row {
    std::uint64_t line = 0;
    std::uint64_t key = 0;
    Tick wanted = 0;
    std::uint64_t digest = 0;
    TickSlots::Slot slot;
  };

  void take(std::uint64_t line, std::span<const std::string_view> cells) override {
    const Layout& layout = format_.layout;
    const auto [time, other_time, skipped] = times_.read(cells[0]);
    if (time < layout.epoch()) {
      throw BadInput("{} is before the epoch, {}; export the epoch for such rows, or use an earlier one",
                     format_time(time), format_time(layout.epoch()));
    }
    if (time > latest_)
      throw BadInput("{} is in the future; check the row, the zone and this host's clock", format_time(time));
    rows_.emplace_back(Row{line, cells.size() > 1 ? read_key(cells[1]) : key_, layout.tick_at(time),
                           RunTracker::digest_of(table_.whole_row())});
    ambiguous_ += time != other_time ? 1 : 0;
    gaps_ += std::exchange(blanks_, 0);
    among_times_ = true;
  }

  void skip(std::uint64_t line, Why why) override {
    if (why == Why::null) fail(line, "this row has no time; export one for it, as with COALESCE");
    if (why == Why::heading) ++headings_;
    if (why == Why::blank && among_times_) ++blanks_;
    if (why == Why::not_data) {
      gaps_ += std::exchange(blanks_, 0);  // psql prints NULL as an empty line, and sorts it last.
      among_times_ = false;
    }
    rows_.emplace_back();
  }

  void fail(std::uint64_t line, std::string_view message) override { pipe_.fail(line, message); }

  void assign_ids() {
    // Nearly every slot misses the cache. In a loop that does nothing else, the processor waits for several
    // at once.
    for (std::optional<Row>& row : rows_)
      if (row) row->slot = slots_.take(row->wanted);
    for (const std::optional<Row>& row : rows_) {
      ids_.push_back(row ? id_of(*row) : no_id);
      if (ids_.back() != no_id) tracker_.add(ids_.back(), row->digest);
    }
    rows_.clear();
  }

  std::uint64_t id_of(const Row& row) {
    const Layout& layout = format_.layout;
    const auto [tick, sequence] = row.slot;
    if (tick >= layout.end_tick()) {
      fail(row.line,
           fmt::format("the layout ends at {}, with no room for this row; use another, or a later epoch",
                       format_time(layout.start_of(layout.end_tick()))));
      return no_id;
    }
    if (layout.start_of(tick) > latest_) {
      fail(row.line, "every tick from this row's until now is full; use another node number for the rest");
      return no_id;
    }
    moved_ += tick != row.wanted ? 1 : 0;
    most_moved_ = std::max(most_moved_, tick - row.wanted);
    return layout.compose(tick, node_, sequence) | field_bits(layout.caller_mask(), row.key);
  }

  void print_ids() {
    constexpr std::size_t piece_bytes = 65'536;
    for (const std::uint64_t id : ids_) {
      if (id != no_id) append_id(id);
      pipe_.output() += '\n';
      if (pipe_.output().size() >= piece_bytes) pipe_.flush();
    }
  }

  void append_id(std::uint64_t value) {
    std::string& out = pipe_.output();
    if (format_.uuid7) {
      out += format_.text_of(complete_uuid(Form::uuid7, value).bytes());
    } else if (format_.spelling != Spelling::plain) {
      out += format_.text_of(value);
    } else {
      const fmt::format_int digits{value};
      out.append(digits.data(), digits.size());
    }
  }

  void note_count(std::uint64_t count, std::string_view what) {
    if (count > 0) pipe_.note(fmt::format("{}: {}", what, with_commas(count)));
  }

  IdFormat format_;
  TimeReader times_;
  TableReader table_;
  std::uint64_t node_;
  std::uint64_t key_;
  TickSlots slots_;
  std::optional<Ledger> ledger_;  // none for UUIDs
  RunTracker tracker_;
  Pipe pipe_;
  UnixMs latest_ = wall_clock() + max_clock_skew;
  std::vector<std::optional<Row>> rows_;  // of the current piece of input
  std::deque<std::uint64_t> ids_;         // one for each line so far

  bool among_times_ = false;  // A time has come, and no rule or footer since.
  std::uint64_t blanks_ = 0;  // since the last time; those that end the input are no gap
  std::uint64_t gaps_ = 0;
  std::uint64_t headings_ = 0;
  std::uint64_t ambiguous_ = 0;
  std::uint64_t moved_ = 0;
  Tick most_moved_ = 0;
};

}  // namespace

int backfill(const Target& target, const FormatFlags& format_flags, const BackfillFlags& flags) {
  TimeReader times = time_reader_for(format_flags);
  IdFormat format = choose_format(target, format_flags);
  if (!format.assumption.empty()) complain(format.assumption);
  const std::uint64_t node = choose_node(format, flags.node);
  const std::uint64_t key = choose_key(format.layout, format_flags.generator, flags);
  std::optional<Ledger> ledger;
  if (!format.uuid7) ledger.emplace(target, format.layout, node);

  std::vector<std::string> columns;
  for (const Text& column : {flags.column, flags.key_column})
    if (column) columns.push_back(*column);
  return BackfillCommand{std::move(format), std::move(times), std::move(columns), node, key,
                         std::move(ledger)}
      .run();
}

}  // namespace idmint::cli
