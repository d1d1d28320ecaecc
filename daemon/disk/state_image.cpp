#include "daemon/disk/state_image.hpp"

#include "daemon/disk/records.hpp"

namespace idmint::disk {
namespace {

// The bytes of a record before its name, and between its name and its body.
constexpr std::size_t before_name = sizeof(std::uint8_t) + sizeof(std::uint16_t);
constexpr std::size_t after_name = sizeof(std::uint32_t);

// `bytes` starts with a record.
std::string_view tag_and_name(std::string_view bytes) {
  return bytes.substr(0, before_name + ByteReader{bytes.substr(1)}.get<std::uint16_t>());
}

// Makes one record at a time, in a buffer that it uses again.
class RecordWriter {
 public:
  std::string_view operator()(std::uint8_t tag, std::string_view name, const auto& fields) {
    body_.bytes.clear();
    body_.write(fields);
    return with_body(tag, name, body_.bytes);
  }

  std::string_view with_body(std::uint8_t tag, std::string_view name, std::string_view body) {
    whole_.bytes.clear();
    whole_.write(std::tuple{tag, name, static_cast<std::uint32_t>(body.size())});
    return whole_.bytes.append(body);
  }

 private:
  FieldWriter body_;
  FieldWriter whole_;
};

void for_each_record(std::uint64_t generation, const core::Snapshot& state, const auto& visit) {
  RecordWriter record;
  for_each_host_record(generation, state.host, [&](Tag tag, auto fields) { visit(record(tag, "", fields)); });
  for_each_occasional_record(state.host, [&](Tag tag, const auto& value) {
    if (!is_default(value)) visit(record(tag, "", value));
  });
  // These come first, so that a reader which knows no serials meets their tag before their type.
  for (const auto& [name, serial] : state.serials) visit(record(Tag::serial, name, serial));
  for (const auto& [name, settings] : state.settings) visit(record(Tag::settings, name, settings));
  for (const auto& [name, others] : state.other_keys) visit(record(Tag::other_keys, name, others));
  for (const auto& entry : state.counters) {
    entry.second.for_each([&](std::string_view key, const core::CounterRecord& counter) {
      visit(record(Tag::counter, core::counter_name(entry.first, key), counter));
    });
  }
}

// To grow by doubling would need the room twice for a moment.
std::size_t room_for(const core::Snapshot& state) {
  const std::size_t each = RecordWriter{}(Tag::counter, ":", core::CounterRecord{}).size();
  std::size_t bytes = 0;
  for (const auto& entry : state.counters) {
    entry.second.for_each([&](std::string_view key, const core::CounterRecord& /*counter*/) {
      bytes += each + entry.first.size() + key.size();
    });
  }
  return bytes + bytes / 4;
}

}  // namespace

StateImage::StateImage(const StateCopy& copy)
    : offsets_(
          [this](std::uint32_t offset) { return tag_and_name(std::string_view{bytes_}.substr(offset)); }) {
  bytes_.reserve(room_for(copy.snapshot));
  bytes_.append(magic).append(encoded(std::tuple{std::uint32_t{0}, state_version}));
  std::size_t records = 0;
  const auto add = [&](std::string_view record) {
    bytes_ += record;
    ++records;
  };
  RecordWriter record;
  add(record(Tag::binding, "", copy.binding));
  for_each_record(copy.generation, copy.snapshot, add);
  for (const auto& [key, body] : copy.unknown) add(record.with_body(key.first, key.second, body));
  index_all(records);
}

void StateImage::update(std::uint64_t generation, const core::Snapshot& changes) {
  if (!changes.drop_keys_before.empty()) drop_keys(changes.drop_keys_before);
  for_each_occasional_record(changes.host, [this](Tag tag, const auto& value) {
    if (!is_default(value)) return;
    if (const auto offset = offsets_.find(encoded(std::tuple{std::uint8_t{tag}, std::string_view{}})))
      remove(*offset);
  });
  for_each_record(generation, changes, [this](std::string_view record) { put_record(record); });
}

void StateImage::update(const Binding& place) { put_record(RecordWriter{}(Tag::binding, "", place)); }

std::string_view StateImage::record_at(std::size_t offset) const {
  const std::string_view rest = std::string_view{bytes_}.substr(offset);
  const std::size_t length_at = tag_and_name(rest).size();
  return rest.substr(0, length_at + after_name + ByteReader{rest.substr(length_at)}.get<std::uint32_t>());
}

// For bytes that have been laid out anew.
void StateImage::index_all(std::size_t records) {
  offsets_.reset(records);
  for (std::size_t offset = records_from; offset < bytes_.size(); offset += record_at(offset).size())
    offsets_.insert(static_cast<std::uint32_t>(offset));
  set_checksum(crc(std::string_view{bytes_}.substr(checksummed_from)));
  changed_blocks_.clear();
  note_change(0, bytes_.size());
}

// A rewind must still know how high any key has counted on any day, so that goes into one record for each
// generator. The records that stay are moved up over the others.
void StateImage::drop_keys(const core::Snapshot::ByGenerator<core::Day>& before) {
  core::Snapshot::ByGenerator<core::CounterRecord> folded;
  const auto is_dropped = [&](const Record& record) {
    const auto [generator, key] = split_name(record.name);
    const auto today = before.find(generator);
    const bool is_key = record.tag == Tag::counter && !key.empty();
    if (today == before.end() || (!is_key && record.tag != Tag::other_keys)) return record.tag == Tag::unused;

    const auto counter = FieldReader{record.body}.next<core::CounterRecord>();
    if (is_key && counter.day >= today->second) return false;
    core::CounterRecord& others = folded[today->first];
    // A rewind has left the last day that the key had counted before it only in `floor_day`.
    others.day = std::max({others.day, counter.day, counter.floor_day});
    others.peak.raise(counter.peak);
    if (!is_key) {
      others.floor = counter.floor;
      others.floor_day = counter.floor_day;
    }
    return is_key && !counter.has_floor_from(today->second);
  };

  std::size_t end = records_from;
  std::size_t kept = 0;
  for (std::size_t offset = records_from; offset < bytes_.size();) {
    const std::string_view record = record_at(offset);
    offset += record.size();
    if (FieldReader in{record}; is_dropped(next_record(in))) continue;
    std::string::traits_type::move(&bytes_[end], record.data(), record.size());
    end += record.size();
    ++kept;
  }
  bytes_.resize(end);
  bytes_.shrink_to_fit();
  index_all(kept);
  for (const auto& [name, others] : folded) put_record(RecordWriter{}(Tag::other_keys, name, others));
}

// A record whose length changes moves to the end, and leaves an unused one behind until the next start. That
// is rare: a counter's never does.
void StateImage::put_record(std::string_view record) {
  if (const auto offset = offsets_.find(tag_and_name(record))) {
    if (record_at(*offset).size() == record.size()) return replace(*offset, record);
    remove(*offset);
  }
  append(record);
}

void StateImage::remove(std::uint32_t offset) {
  offsets_.erase(offset);
  replace(offset, encoded(std::uint8_t{Tag::unused}));
}

void StateImage::append(std::string_view record) {
  const std::size_t offset = bytes_.size();
  bytes_ += record;
  offsets_.insert(static_cast<std::uint32_t>(offset));
  note_change(offset, record.size());
  set_checksum(crc(record, checksum_));
}

// A CRC is linear. So the whole's changes by the difference between the old and the new part's, moved past
// the bytes that follow.
void StateImage::replace(std::size_t offset, std::string_view bytes) {
  const std::string_view old = std::string_view{bytes_}.substr(offset, bytes.size());
  if (old == bytes) return;
  const auto following = static_cast<z_off_t>(bytes_.size() - offset - bytes.size());
  set_checksum(checksum_ ^ static_cast<std::uint32_t>(crc32_combine(crc(old) ^ crc(bytes), 0, following)));
  bytes_.replace(offset, bytes.size(), bytes);
  note_change(offset, bytes.size());
}

void StateImage::set_checksum(std::uint32_t checksum) {
  checksum_ = checksum;
  bytes_.replace(magic.size(), sizeof checksum, encoded(checksum));
  note_change(magic.size(), sizeof checksum);
}

void StateImage::note_change(std::size_t offset, std::size_t length) {
  for (std::size_t block = offset / block_bytes; block * block_bytes < offset + length; ++block)
    changed_blocks_.insert(block);
}

std::set<std::size_t> StateImage::take_changed_blocks() { return std::exchange(changed_blocks_, {}); }

}  // namespace idmint::disk
