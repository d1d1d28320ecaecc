#include "config/reader/parts.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "protocol/base/text.hpp"
#include "protocol/ids/presets.hpp"
#include "protocol/ids/text_ids.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::config {
namespace {

constexpr std::size_t max_generators = 1000;
constexpr std::uint64_t max_increment = 65'535;  // as in MySQL
constexpr std::uint64_t most_keys = 1'000'000;
constexpr std::uint64_t highest_rate = 1'000'000'000;
constexpr Millis max_prefetch = 1h;
// A restart skips to the next tick, and every generator shares the watermark that this moves.
constexpr Millis max_tick = 1s;

Generator with_defaults(std::string_view name, Type type) {
  Generator generator{.name = std::string{name}, .origin = "the default generators", .type = type};
  if (type == Type::sequence || type == Type::serial) generator.prefetch = 0ms;
  if (type == Type::serial) generator.max = Serial::max_count;
  if (type == Type::uuid4) generator.prefetch = max_prefetch;
  if (type == Type::uuid7) generator.layout = Layout::uuid7();
  if (type == Type::daily) {
    generator.layout = Layout{"daily"};
    generator.max = generator.layout.sequence().max();
  }
  return generator;
}

std::vector<std::string> keys_of(Type type) {
  switch (type) {
    case Type::snowflake:
      return {"type", "layout", "epoch", "tick", "start_after", "prefetch", "max_rate", "text", "lend"};
    case Type::sequence:
      return {"type",  "increment",  "offset", "start_after",      "max",      "max_keys", "prefetch",
              "store", "key_format", "scope",  "accept_data_loss", "max_rate", "segment",  "create_keys",
              "lend",  "default"};
    case Type::daily:
      return {"type",        "epoch",    "utc_offset", "increment", "offset",
              "start_after", "max_keys", "prefetch",   "store",     "key_format",
              "scope",       "max_rate", "segment",    "lend",      "default"};
    case Type::uuid7: return {"type", "prefetch", "max_rate", "text", "prefix", "lend"};
    case Type::serial:
      return {"type",     "format",   "zone",  "increment",  "offset", "start_after",      "max",
              "max_keys", "prefetch", "store", "key_format", "scope",  "accept_data_loss", "max_rate",
              "segment",  "lend",     "reset", "year_starts"};
    case Type::uuid4: break;
  }
  return {"type"};
}

Type read_type(const Section& section) {
  if (!section.find("type")) {
    // A misspelling of `type` is the likelier fault, and has the better message.
    std::vector<std::string> keys;
    for (const Type type : {Type::snowflake, Type::sequence, Type::daily, Type::uuid7, Type::serial}) {
      for (std::string& key : keys_of(type))
        if (std::ranges::find(keys, key) == keys.end()) keys.push_back(std::move(key));
    }
    section.allow_only(keys);
  }
  return static_cast<Type>(section.require("type").choice(texts_of(type_traits, &TypeTraits::name)));
}

// Whether an epoch such as 202001010000 was meant as a date. As Unix milliseconds it would be in 1976.
bool looks_like_date(std::string_view text) {
  const std::uint64_t number = to_number(text).value_or(0);
  const auto part = [number](std::uint64_t below) { return static_cast<unsigned>(number / below % 100); };
  const std::chrono::year_month_day date{std::chrono::year{static_cast<int>(number / 100'000'000 % 10'000)},
                                         std::chrono::month{part(1'000'000)}, std::chrono::day{part(10'000)}};
  return number >= 197'000'000'000 && number < 210'000'000'000 && date.ok() && part(100) < 24 && part(1) < 60;
}

Layout read_snowflake_layout(const Section& section) {
  std::optional<UnixMs> epoch;
  std::optional<Millis> tick;
  if (const auto entry = section.find("epoch")) epoch = entry->parse(parse_time);
  if (const auto entry = section.find("tick")) tick = entry->duration(1ms, max_tick);
  const auto entry = section.find("layout");
  if (!entry) return Layout{"twitter", epoch, tick};
  Layout layout = entry->parse([&](std::string_view text) {
    const std::string preset = to_lower(text);
    return Layout{find_preset(preset) != nullptr ? preset : text, epoch, tick};
  });
  if (!layout.sorts_by_time()) entry->refuse("put the time field first, so that later IDs are larger");
  return layout;
}

void read_daily_layout(const Section& section, Generator& generator) {
  UnixMs epoch = generator.layout.epoch();
  if (const auto entry = section.find("epoch")) {
    epoch = entry->parse(parse_time);
    if (epoch.time_since_epoch() % 1s != 0ms) entry->refuse("must be a whole second");
  }
  if (const auto entry = section.find("utc_offset")) generator.utc_offset = entry->parse(parse_utc_offset);
  generator.layout = Layout{"daily", epoch - generator.utc_offset};
}

void read_counting(const Section& section, Generator& generator) {
  Progression& progression = generator.progression;
  if (const auto entry = section.find("increment")) progression.increment = entry->number(1, max_increment);
  if (const auto entry = section.find("offset")) {
    progression.offset = entry->number(1, max_increment);
    generator.states_offset = true;
    if (progression.offset > progression.increment) {
      entry->refuse(
          "{} is greater than the increment, {}; keep it from 1 to the increment, and use "
          "start_after to start higher",
          progression.offset, progression.increment);
    }
  }
  if (const auto entry = section.find("max"))
    generator.max = entry->number(progression.offset, generator.max);
  if (const auto entry = section.find("max_keys")) generator.max_keys = entry->number(0, most_keys);
}

// The parts of the date that tell one of its counters from the next.
std::vector<std::string> date_parts(const Generator& generator) {
  const SerialFormat::Period period = generator.traits().is_serial()  ? generator.serial().period()
                                      : generator.traits().is_daily() ? SerialFormat::Period::day
                                                                      : SerialFormat::Period::forever;
  std::vector<std::string> parts{"{yyyy}", "{MM}", "{dd}"};
  parts.resize(static_cast<std::size_t>(period));
  return parts;
}

void check_key_format(const Section& entry, const Generator& generator) {
  const std::vector<std::string> date = date_parts(generator);
  std::vector<std::string> known{"{generator}", "{key}", "{name}"};
  known.insert(known.end(), date.begin(), date.end());
  std::multiset<std::string> used;
  const std::string& text = entry.line_of_text();
  if (text.find("${") != std::string::npos)
    entry.refuse("the $ would be part of the store key; write {key}, not ${key}");
  for (std::size_t at = 0; (at = text.find_first_of("{}", at)) != std::string::npos;) {
    const std::string placeholder = text.substr(at, std::min(text.find('}', at), text.size()) + 1 - at);
    if (std::ranges::count(known, placeholder) == 0)
      entry.refuse("{} is not a placeholder of this type of generator; choose from: {}", quote(placeholder),
                   join(known, ", "));
    at += used.insert(placeholder)->size();
  }
  if (used.count("{key}") + used.count("{name}") > 1) entry.refuse("use {key} or {name} only once");
  if (!std::ranges::all_of(date, [&](const std::string& part) { return used.contains(part); })) {
    entry.refuse(generator.traits().is_daily()
                     ? "each day needs a counter of its own; put {yyyy}, {MM} and {dd} in it"
                     : fmt::format("each period needs a counter of its own; put {} in it", join(date, ", ")));
  }
  if (generator.needs_key() && !used.contains("{key}") && !used.contains("{name}"))
    entry.refuse("each key needs a counter of its own; put {name} in it");
}

KeyFormat read_key_format(const Section& section, const Generator& generator, const Store& store) {
  std::string usual{store.key_format()};
  // Serials share their counters with no other program, so their keys need not meet another generator's.
  if (generator.traits().is_serial()) usual.replace(usual.find("{key}"), std::string::npos, "{name}");
  for (const std::string& part : date_parts(generator)) usual += ":" + part;
  const auto entry = section.find("key_format");
  if (!entry) return {usual, generator.name};
  if (entry->is_map()) entry->refuse("put quotes around it, like key_format: \"{name}\"");
  check_key_format(*entry, generator);
  return {entry->text(), generator.name, entry->text() == usual};
}

void read_sharing(const Section& section, const std::vector<Store>& stores, Generator& generator) {
  if (const auto entry = section.find("accept_data_loss")) generator.accept_data_loss = entry->flag();
  const auto entry = section.find("store");
  if (const auto scope = section.find("scope")) {
    generator.host_scope = scope->choice({"host"}) == 0;
    if (entry) scope->refuse("a counter in a store is unique in the whole fleet; remove this, or the store");
  }
  if (const auto format = section.find("key_format"); format && !entry)
    format->refuse("this names counters in a store; add `store`, or remove this");
  for (const char* key : {"segment", "create_keys"}) {
    if (const auto setting = section.find(key); setting && !entry)
      setting->refuse("this is for counters in a store; add `store`, or remove this");
  }
  if (!entry) return;
  if (const auto most = section.find("segment")) generator.segment = most->number(1, most_per_segment);
  if (const auto flag = section.find("create_keys")) generator.create_keys = flag->flag();
  const Store& store = find_store(*entry, stores);
  generator.key_format = read_key_format(section, generator, store);
  generator.store = store.name;
  generator.accept_data_loss = generator.accept_data_loss || store.accept_data_loss;
  if (generator.type == Type::daily && !section.find("epoch"))
    entry->refuse("all who share a daily counter need one epoch; state it, like epoch: 2022-01-01T00:00:00Z");
}

TextForm read_serial_format(const Section& section) {
  const Section entry = section.require("format");
  if (!entry.is_scalar()) entry.refuse("put quotes around it, like format: \"{yyyy}{MM}{dd}-{n:6}\"");
  // Each setting is tried with those before it, so that a refusal names the line that causes it.
  SerialFormat format = entry.parse([](std::string_view text) { return SerialFormat{text}; });
  if (const auto reset = section.find("reset")) {
    const auto& names = SerialFormat::reset_names;
    const auto period = static_cast<SerialFormat::Period>(reset->choice({names.begin(), names.end()}));
    format = reset->parse([&](std::string_view /*name*/) { return SerialFormat{format.text(), period}; });
  }
  if (const auto start = section.find("year_starts")) {
    format = start->parse([&](std::string_view day) {
      return SerialFormat{format.text(), format.period(), parse_year_start(day)};
    });
  }
  return {.kind = TextForm::Kind::serial, .format = std::move(format)};
}

std::optional<TextForm> read_text_form(const Section& section, Type type) {
  if (type == Type::serial) return read_serial_format(section);
  std::optional<TextForm> form;
  if (const auto entry = section.find("text")) {
    const auto kind = static_cast<TextForm::Kind>(entry->choice({"base32", "ulid", "typeid"}));
    const Type fits = kind == TextForm::Kind::base32 ? Type::snowflake : Type::uuid7;
    if (type != fits)
      entry->refuse("{} is for a generator of type {}; change one of the two", entry->text(), name_of(fits));
    form = {kind};
  }
  if (const auto entry = section.find("prefix")) {
    if (!form || form->kind != TextForm::Kind::type_id)
      entry->refuse("only a TypeID has one; add `text: typeid`");
    form->prefix = entry->line_of_text();
    if (!is_typeid_prefix(form->prefix)) {
      entry->refuse(
          "a TypeID's prefix has up to 63 letters from a to z, and underscores between them; the "
          "underscore after it is added for you");
    }
  }
  return form;
}

// A bare count would not say which date it belongs to.
std::uint64_t read_serial_start(const Section& entry, const SerialFormat& format) {
  if (const auto reading = format.read(entry.text())) return reading->serial.number();
  const std::chrono::sys_days date = format.date_of(std::chrono::year{2026} / 12 / 25);
  if (date == std::chrono::sys_days{} && to_number(entry.text())) return entry.number(0, Serial::max_count);
  entry.refuse("{} does not fit the format; write the last ID that was issued, like {}", quote(entry.text()),
               format.write({date, 123}, "KEY"));
}

Generator read_generator(const Section& section, const std::vector<Store>& stores) {
  if (const auto refusal = check_name(section.key())) section.refuse(refusal->message);
  if (!split_name(section.key()).key.empty())
    section.refuse("a colon starts a key; leave it out of the name");
  const Type type = read_type(section);
  section.allow_only(keys_of(type));
  if (section.key() == "uuid4" && type != Type::uuid4)
    section.refuse("this name always means random UUIDs; choose another");

  Generator generator = with_defaults(section.key(), type);
  generator.origin = section.find("epoch").value_or(section).origin();
  if (type == Type::snowflake) generator.layout = read_snowflake_layout(section);
  if (type == Type::daily) read_daily_layout(section, generator);
  if (const auto entry = section.find("epoch")) generator.epoch_like_date = entry->parse(looks_like_date);
  generator.text = read_text_form(section, type);
  if (const auto entry = section.find("zone"))
    generator.zone = entry->parse([](std::string_view name) { return Zone{name}; });
  if (generator.traits().has_counter()) read_counting(section, generator);
  if (const auto entry = section.find("start_after")) {
    generator.start_after = type == Type::serial
                                ? read_serial_start(*entry, generator.serial())
                                : entry->number(0, type == Type::sequence ? generator.max : max_id);
  }
  if (const auto entry = section.find("prefetch")) generator.prefetch = entry->duration(0ms, max_prefetch);
  if (const auto entry = section.find("max_rate")) generator.max_rate = entry->number(1, highest_rate);
  if (const auto entry = section.find("lend")) generator.lend = entry->choice<Lend>();
  if (const auto entry = section.find("default")) generator.is_default = entry->flag();
  read_sharing(section, stores, generator);
  return generator;
}

}  // namespace

std::vector<Generator> read_generators(const Documents& root, const std::vector<Store>& stores, State state) {
  const std::optional<Section> section = root.find_map("generators");
  std::vector<Generator> generators;
  const auto add_default = [&](Type type) {
    if (section && section->find(name_of(type))) return;
    generators.push_back(with_defaults(name_of(type), type));
    generators.back().is_default = type != Type::uuid4;
  };
  if (const auto own = root.main().find("generators"); !own || own->entries().empty()) {
    for (const Type type : {Type::snowflake, Type::sequence, Type::daily, Type::uuid7})
      if (state == State::durable || !traits_of(type).has_counter()) add_default(type);
  }
  std::size_t room = max_generators - generators.size();
  for (const Section& entry : section ? section->entries() : std::vector<Section>{}) {
    if (entry.key() != "uuid4" && room-- == 0)
      entry.refuse("more than {} generators; use keys, like orders:refund", max_generators);
    generators.push_back(read_generator(entry, stores));
  }
  add_default(Type::uuid4);
  return generators;
}

std::vector<std::string> read_retired(const Documents& root, const std::vector<Generator>& generators) {
  std::vector<std::string> names;
  std::map<std::string, Section> in_earlier_files;
  for (const Section& list : root.find_all("retired")) {
    if (list.is_empty_list()) continue;
    if (list.is_scalar() && list.text().find(',') != std::string::npos)
      list.refuse("write several names as a list, like [daily, sequence]");
    for (const Section& item : list.items()) {
      const std::string& name = names.emplace_back(item.line_of_text());
      if (const auto found = std::ranges::find(generators, name, &Generator::name); found != generators.end())
        list.refuse("{} is still a generator ({}); take it out of this list, or leave it out of `generators`",
                    quote(name), found->origin);
      if (const auto first = in_earlier_files.find(name); first != in_earlier_files.end())
        refuse_set_twice(fmt::format("{} under `retired`", quote(name)), first->second, item);
    }
    for (const Section& item : list.items()) in_earlier_files.emplace(item.text(), item);
  }
  return names;
}

}  // namespace idmint::config
