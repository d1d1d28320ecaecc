#include "daemon/stores/mysql_lifts.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "daemon/stores/mysql_statements.hpp"

namespace idmint::stores {
namespace {

using Lift = MysqlLifts::Lift;
using Chunk = std::span<const Lift>;

// The server goes through a CASE for each row, so the cost of a chunk grows with the square of this.
constexpr std::size_t chunk_size = 50;

std::vector<Chunk> chunks_of(const std::vector<Lift>& lifts) {
  std::vector<Chunk> chunks;
  for (std::size_t first = 0; first < lifts.size(); first += chunk_size)
    chunks.push_back(Chunk{lifts}.subspan(first, std::min(chunk_size, lifts.size() - first)));
  return chunks;
}

std::string tag_of(const Lift& lift) { return text_literal(lift.add->key); }
std::string mark_of(const Lift& lift) { return bytes_literal(core::mark_name(lift.add->key)); }

// The counters and marks among a transaction's results. A key whose row is spelt otherwise looks missing, and
// its INSERT is then refused.
class Shown {
 public:
  explicit Shown(MysqlLifts::Results results) {
    for (const MysqlConnection::Result& result : results)
      for (const Row& row : result.rows)
        (row.at(0) == "mark" ? marks_ : counters_).emplace(row.at(1), row.at(2));
  }

  [[nodiscard]] bool has_row(const core::Add& add) const { return counters_.contains(add.key); }

  // Nothing if one is malformed. The segment is left empty.
  [[nodiscard]] std::optional<core::Counted> values_of(const core::Add& add) const {
    const auto mark = add.has_mark ? marks_.find(core::mark_name(add.key)) : marks_.end();
    const auto before = has_row(add) ? to_number(counters_.at(add.key)) : 0;
    const auto marked = mark != marks_.end() ? to_number(mark->second) : 0;
    return before && marked ? std::optional{core::Counted{{}, *before, *marked}} : std::nullopt;
  }

 private:
  std::unordered_map<std::string_view, std::string_view> counters_;
  std::unordered_map<std::string_view, std::string_view> marks_;
};

}  // namespace

MysqlLifts::MysqlLifts(const config::Mysql& server, bool is_mariadb,
                       const std::vector<const core::Add*>& adds)
    : server_(server), is_mariadb_(is_mariadb) {
  std::unordered_set<std::string_view> keys;
  for (const core::Add* add : adds)
    if (keys.insert(add->key).second) lifts_.push_back({add});
}

std::string MysqlLifts::selecting_counters(Chunk chunk) const {
  return fmt::format("SELECT 'counter', CAST(biz_tag AS BINARY), max_id FROM `{}` WHERE biz_tag IN ({})",
                     server_.table, join(texts_of(chunk, tag_of), ", "));
}

std::string MysqlLifts::selecting_marks(Chunk chunk) const {
  return fmt::format("SELECT 'mark', name, value FROM `{}` WHERE fleet = '{}' AND name IN ({})",
                     server_.fleet_table, server_.table, join(texts_of(chunk, mark_of), ", "));
}

MysqlLifts::Statements MysqlLifts::reading() const {
  return texts_of(chunks_of(lifts_), [this](Chunk chunk) {
    return selecting_counters(chunk) + " UNION ALL " + selecting_marks(chunk);
  });
}

MysqlLifts::Statements MysqlLifts::writing(Results read) {
  const Shown shown{read};
  for (Lift& lift : lifts_) {
    lift.has_row = shown.has_row(*lift.add);
    if (const auto values = shown.values_of(*lift.add))
      lift.target = std::max({values->before, values->mark, lift.add->above + 1});
  }
  std::erase_if(lifts_, [](const Lift& lift) { return lift.target == 0 || lift.target > max_id; });

  Statements statements;
  for (const Chunk chunk : chunks_of(lifts_)) {
    std::ranges::move(writing(chunk), std::back_inserter(statements));
    updates_.push_back(statements.size() - 1);
  }
  return statements;
}

// The counters' rows are locked or made before their marks are read. The UPDATE comes last.
MysqlLifts::Statements MysqlLifts::writing(Chunk chunk) const {
  std::vector<std::string> new_rows;
  std::vector<std::string> marks;
  std::string cases;
  for (const Lift& lift : chunk) {
    if (!lift.has_row) new_rows.push_back(fmt::format("({}, {}, {})", tag_of(lift), lift.target, leaf_step));
    if (lift.add->has_mark)
      marks.push_back(fmt::format("('{}', {}, '', '{}')", server_.table, mark_of(lift), lift.target));
    cases += fmt::format("WHEN {} THEN {} ", tag_of(lift), lift.target);
  }

  Statements statements{selecting_counters(chunk) + " FOR UPDATE NOWAIT"};
  if (!new_rows.empty()) {
    statements.push_back(fmt::format("{}INSERT INTO `{}` (biz_tag, max_id, step) VALUES {}",
                                     is_mariadb_ ? without_waiting : "", server_.table,
                                     join(new_rows, ", ")));
  }
  if (!marks.empty()) {
    statements.push_back(selecting_marks(chunk) + " FOR UPDATE NOWAIT");
    statements.push_back(
        fmt::format("INSERT INTO `{}` (fleet, name, token, value) VALUES {} ON DUPLICATE KEY UPDATE "
                    "value = GREATEST(CAST(value AS UNSIGNED), CAST(VALUES(value) AS UNSIGNED))",
                    server_.fleet_table, join(marks, ", ")));
  }
  statements.push_back(fmt::format(
      "UPDATE `{}` SET max_id = GREATEST(max_id, CASE biz_tag {}END) WHERE biz_tag IN ({}) AND max_id >= 0",
      server_.table, cases, join(texts_of(chunk, tag_of), ", ")));
  return statements;
}

MysqlLifts::Done MysqlLifts::done(Results written) const {
  const Shown shown{written};
  Done done;
  auto update = updates_.begin();
  for (const Chunk chunk : chunks_of(lifts_)) {
    // A trigger may have kept a new row under another key, which only the count shows.
    const bool kept_new_rows = written[*update++].matched == chunk.size();
    for (const Lift& lift : chunk) {
      const auto values = shown.values_of(*lift.add);
      if (values && (lift.has_row ? shown.has_row(*lift.add) : kept_new_rows))
        done[lift.add] = {{lift.target, lift.target}, values->before, values->mark};
    }
  }
  return done;
}

}  // namespace idmint::stores
