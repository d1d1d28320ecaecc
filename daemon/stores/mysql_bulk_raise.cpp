#include "daemon/stores/mysql_bulk_raise.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "daemon/stores/mysql_statements.hpp"

namespace idmint::stores {
namespace {

using Item = MysqlBulkRaise::Item;
using Chunk = std::span<const Item>;

// The server goes through a CASE for each row, so the cost of a chunk grows with the square of this.
constexpr std::size_t chunk_size = 50;

std::vector<Chunk> chunks_of(const std::vector<Item>& items) {
  std::vector<Chunk> chunks;
  for (std::size_t first = 0; first < items.size(); first += chunk_size)
    chunks.push_back(Chunk{items}.subspan(first, std::min(chunk_size, items.size() - first)));
  return chunks;
}

std::string tag_of(const Item& item) { return text_literal(item.add->key); }
std::string mark_of(const Item& item) { return bytes_literal(core::mark_name(item.add->key)); }

// The counters and marks among a transaction's results. A key whose row is spelt otherwise looks missing, and
// its INSERT is then refused.
class Shown {
 public:
  explicit Shown(MysqlBulkRaise::Results results) {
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

MysqlBulkRaise::MysqlBulkRaise(const config::Mysql& server, bool is_mariadb,
                               const std::vector<const core::Add*>& adds)
    : server_(server), is_mariadb_(is_mariadb) {
  std::unordered_set<std::string_view> keys;
  for (const core::Add* add : adds)
    if (keys.insert(add->key).second) items_.push_back({add});
}

std::string MysqlBulkRaise::selecting_counters(Chunk chunk) const {
  return fmt::format("SELECT 'counter', CAST(biz_tag AS BINARY), max_id FROM `{}` WHERE biz_tag IN ({})",
                     server_.table, join(texts_of(chunk, tag_of), ", "));
}

std::string MysqlBulkRaise::selecting_marks(Chunk chunk) const {
  return fmt::format("SELECT 'mark', name, value FROM `{}` WHERE fleet = '{}' AND name IN ({})",
                     server_.fleet_table, server_.table, join(texts_of(chunk, mark_of), ", "));
}

MysqlBulkRaise::Statements MysqlBulkRaise::reading() const {
  return texts_of(chunks_of(items_), [this](Chunk chunk) {
    return selecting_counters(chunk) + " UNION ALL " + selecting_marks(chunk);
  });
}

MysqlBulkRaise::Statements MysqlBulkRaise::writing(Results read) {
  const Shown shown{read};
  for (Item& item : items_) {
    item.has_row = shown.has_row(*item.add);
    if (const auto values = shown.values_of(*item.add))
      item.target = std::max({values->before, values->mark, item.add->above + 1});
  }
  std::erase_if(items_, [](const Item& item) { return item.target == 0 || item.target > max_id; });

  Statements statements;
  for (const Chunk chunk : chunks_of(items_)) {
    std::ranges::move(writing(chunk), std::back_inserter(statements));
    updates_.push_back(statements.size() - 1);
  }
  return statements;
}

// The counters' rows are locked or made before their marks are read. The UPDATE comes last.
MysqlBulkRaise::Statements MysqlBulkRaise::writing(Chunk chunk) const {
  std::vector<std::string> new_rows;
  std::vector<std::string> marks;
  std::string cases;
  for (const Item& item : chunk) {
    if (!item.has_row) new_rows.push_back(counter_row(item.add->key, item.target));
    if (item.add->has_mark)
      marks.push_back(fmt::format("('{}', {}, '', '{}')", server_.table, mark_of(item), item.target));
    cases += fmt::format("WHEN {} THEN {} ", tag_of(item), item.target);
  }

  Statements statements{selecting_counters(chunk) + " FOR UPDATE NOWAIT"};
  if (!new_rows.empty()) {
    statements.push_back(std::string{is_mariadb_ ? without_waiting : ""} +
                         inserting_counters(server_, join(new_rows, ", ")));
  }
  if (!marks.empty()) {
    statements.push_back(selecting_marks(chunk) + " FOR UPDATE NOWAIT");
    statements.push_back(writing_marks(server_, "VALUES " + join(marks, ", "),
                                       "GREATEST(CAST(value AS UNSIGNED), CAST(VALUES(value) AS UNSIGNED))"));
  }
  statements.push_back(fmt::format(
      "UPDATE `{}` SET max_id = GREATEST(max_id, CASE biz_tag {}END) WHERE biz_tag IN ({}) AND max_id >= 0",
      server_.table, cases, join(texts_of(chunk, tag_of), ", ")));
  return statements;
}

MysqlBulkRaise::Done MysqlBulkRaise::done(Results written) const {
  const Shown shown{written};
  Done done;
  auto update = updates_.begin();
  for (const Chunk chunk : chunks_of(items_)) {
    // A trigger may have kept a new row under another key, which only the count shows.
    const bool kept_new_rows = written[*update++].matched == chunk.size();
    for (const Item& item : chunk) {
      const auto values = shown.values_of(*item.add);
      if (values && (item.has_row ? shown.has_row(*item.add) : kept_new_rows))
        done[item.add] = {{item.target, item.target}, values->before, values->mark};
    }
  }
  return done;
}

}  // namespace idmint::stores
