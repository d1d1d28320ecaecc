#include "daemon/stores/mysql_lifts.hpp"

#include <algorithm>
#include <unordered_map>

#include "daemon/stores/mysql_literals.hpp"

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

}  // namespace

MysqlLifts::MysqlLifts(const config::Mysql& server, bool is_mariadb,
                       const std::vector<const core::Add*>& adds)
    : server_(server), is_mariadb_(is_mariadb) {
  for (const core::Add* add : adds) lifts_.push_back({add});
}

// One statement shows a counter and its mark as of one moment.
MysqlLifts::Statements MysqlLifts::reading() const {
  return texts_of(chunks_of(lifts_), [this](Chunk chunk) {
    return fmt::format(
        "SELECT 'counter', CAST(biz_tag AS BINARY), max_id FROM `{0}` WHERE biz_tag IN ({1}) UNION ALL "
        "SELECT 'mark', name, value FROM `{2}` WHERE fleet = '{0}' AND name IN ({3})",
        server_.table, join(texts_of(chunk, tag_of), ", "), server_.fleet_table,
        join(texts_of(chunk, mark_of), ", "));
  });
}

// A key whose row is spelt otherwise looks missing here. Its INSERT is then refused.
void MysqlLifts::take_in(Results read) {
  std::unordered_map<std::string_view, std::string_view> counters;
  std::unordered_map<std::string_view, std::string_view> marks;
  for (const MysqlConnection::Result& result : read)
    for (const Row& row : result.rows) (row.at(0) == "mark" ? marks : counters).emplace(row.at(1), row.at(2));

  std::vector<Lift> sound;
  for (const Lift& lift : lifts_) {
    const core::Add& add = *lift.add;
    const auto counter = counters.find(add.key);
    const auto mark = add.has_mark ? marks.find(core::mark_name(add.key)) : marks.end();
    const auto before = counter != counters.end() ? to_number(counter->second) : 0;
    const auto marked = mark != marks.end() ? to_number(mark->second) : 0;
    if (!before || !marked) continue;
    const std::uint64_t next = std::max({*before, *marked, add.above + 1});
    if (next <= max_id) sound.push_back({&add, {{next, next}, *before, *marked}, counter != counters.end()});
  }
  lifts_ = std::move(sound);
}

MysqlLifts::Statements MysqlLifts::writing(Results read) {
  take_in(read);
  Statements statements;
  for (const Chunk chunk : chunks_of(lifts_)) {
    std::ranges::move(writing(chunk), std::back_inserter(statements));
    updates_.push_back(statements.size() - 1);
  }
  return statements;
}

// The first two statements lock the counters' rows, and the last is the UPDATE.
MysqlLifts::Statements MysqlLifts::writing(Chunk chunk) const {
  std::vector<std::string> new_rows;
  std::vector<std::string> marks;
  std::string cases;
  for (const Lift& lift : chunk) {
    const std::uint64_t next = lift.counted.segment.end;
    if (!lift.has_row) new_rows.push_back(fmt::format("({}, {}, {})", tag_of(lift), next, leaf_step));
    if (lift.add->has_mark)
      marks.push_back(fmt::format("('{}', {}, '', '{}')", server_.table, mark_of(lift), next));
    cases += fmt::format("WHEN {} THEN {} ", tag_of(lift), next);
  }
  const std::string rows = fmt::format("WHERE biz_tag IN ({})", join(texts_of(chunk, tag_of), ", "));

  Statements statements{fmt::format("SELECT COUNT(*) FROM `{}` {} FOR UPDATE NOWAIT", server_.table, rows)};
  if (!new_rows.empty()) {
    statements.push_back(fmt::format("{}INSERT INTO `{}` (biz_tag, max_id, step) VALUES {}",
                                     is_mariadb_ ? without_waiting : "", server_.table,
                                     join(new_rows, ", ")));
  }
  if (!marks.empty()) {
    statements.push_back(
        fmt::format("INSERT INTO `{}` (fleet, name, token, value) VALUES {} ON DUPLICATE KEY UPDATE "
                    "value = GREATEST(CAST(value AS UNSIGNED), CAST(VALUES(value) AS UNSIGNED))",
                    server_.fleet_table, join(marks, ", ")));
  }
  statements.push_back(
      fmt::format("UPDATE `{}` SET max_id = GREATEST(max_id, CASE biz_tag {}END) {} AND max_id >= 0",
                  server_.table, cases, rows));
  return statements;
}

// Any other count of rows shows that one has gone or is doubled, or that two keys share one.
MysqlLifts::Done MysqlLifts::done(Results written) const {
  Done done;
  auto update = updates_.begin();
  for (const Chunk chunk : chunks_of(lifts_)) {
    if (written[*update++].matched != chunk.size()) continue;
    for (const Lift& lift : chunk) done.emplace(lift.add, lift.counted);
  }
  return done;
}

}  // namespace idmint::stores
