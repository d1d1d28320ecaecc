#include "config/reader/parts.hpp"

#include <algorithm>

#include "protocol/base/text.hpp"

namespace idmint::config {
namespace {

std::uint64_t number_from_fields(const Section& section, const Layout& layout) {
  section.allow_only(texts_of(layout.node_fields(), &Field::name));
  std::uint64_t number = 0;
  for (const Field& field : layout.node_fields())
    number = number << field.bits | section.require(field.name).number(0, field.max());
  return number;
}

bool names_the_fields_of(const Section& section, const Layout& layout) {
  const std::vector<Field> fields = layout.node_fields();
  return !fields.empty() && fields.size() == section.entries().size() &&
         std::ranges::all_of(fields,
                             [&](const Field& field) { return section.find(field.name).has_value(); });
}

std::uint64_t number_from_fields(const Section& section, const std::vector<Generator>& generators) {
  std::optional<std::uint64_t> number;
  std::optional<Layout> first_with_fields;
  for (const Generator& generator : generators) {
    if (!generator.traits().needs_node || generator.layout.max_node() == 0) continue;
    if (!first_with_fields) first_with_fields = generator.layout;
    if (!names_the_fields_of(section, generator.layout)) continue;
    const std::uint64_t here = number_from_fields(section, generator.layout);
    if (number && *number != here)
      section.refuse("these fields make {} in one layout and {} in another; write one number", *number, here);
    number = here;
  }
  if (number) return *number;
  const Layout twitter;
  return number_from_fields(
      section, names_the_fields_of(section, twitter) ? twitter : first_with_fields.value_or(twitter));
}

NodePool read_pool(const Section& section, const Config& config) {
  section.allow_only({"store", "from", "to", "window"});
  const Section store_entry = section.require("store");
  const Store& store = find_store(store_entry, config.stores);
  if (!store.nodes_place())
    store_entry.refuse(
        "Redis can forget a claim and give one number to two hosts; use etcd, MySQL or PostgreSQL");

  const std::optional<std::uint64_t> most = config.highest_node();
  NodePool pool{.store = store.name, .to = most.value_or(Layout{}.max_node())};
  if (const auto entry = section.find("to")) pool.to = entry->number(0, most.value_or(max_id));
  if (const auto entry = section.find("from")) pool.from = entry->number(0, pool.to);
  pool.states_range = section.find("from") || section.find("to");
  if (const auto entry = section.find("window")) pool.window = entry->duration(1s, std::chrono::days{30});
  return pool;
}

}  // namespace

Node read_node(const Section& section, const Config& config) {
  Node node{.origin = section.origin()};
  if (!section.is_map()) {
    node.number = section.number(0, max_id);
  } else if (section.find("store") || section.find("from") || section.find("to") || section.find("window")) {
    node.pool = read_pool(section, config);
  } else {
    node.number = number_from_fields(section, config.generators);
  }
  return node;
}

void check_node_fits(const Config& config) {
  const std::optional<std::uint64_t> most = config.highest_node();
  if (!most || config.node.number <= most) return;
  const Generator& narrowest = *std::ranges::find_if(config.generators, [&](const Generator& generator) {
    return generator.traits().needs_node && generator.layout.max_node() == most;
  });
  throw BadInput("{}: node {} does not fit the layout of {} ({}); choose a number from 0 to {}",
                 config.node.origin, *config.node.number, quote(narrowest.name), narrowest.layout.spec(),
                 *most);
}

}  // namespace idmint::config
