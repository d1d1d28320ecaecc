#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/time.hpp"
#include "protocol/ids/run.hpp"

namespace idmint {

// The number of a tick, counted from a layout's epoch.
using Tick = std::int64_t;

struct Field {
  std::string name;
  unsigned bits = 0;
  unsigned shift = 0;

  // Whether whoever asks for an ID says what goes there, as in "@shard".
  [[nodiscard]] bool is_callers() const { return name.starts_with('@'); }
  [[nodiscard]] std::uint64_t max() const { return ~std::uint64_t{0} >> (64 - bits); }
  [[nodiscard]] std::uint64_t of(std::uint64_t id) const { return id >> shift & max(); }
};

// How a time, a node number and a sequence number make an ID.
class Layout {
 public:
  Layout() : Layout("twitter") {}

  // `text` is a preset, or "name:bits" fields from high to low. Throws BadInput.
  explicit Layout(std::string_view text, std::optional<UnixMs> epoch = std::nullopt,
                  std::optional<Millis> tick = std::nullopt);

  // The values that the daemon supplies for UUIDv7: unix_ms << 20 | counter.
  static Layout uuid7() { return Layout{"time:43,sequence:20", UnixMs{}}; }

  [[nodiscard]] const std::string& name() const { return name_; }  // the preset, or else spec()
  [[nodiscard]] std::string spec() const;
  [[nodiscard]] UnixMs epoch() const { return epoch_; }
  [[nodiscard]] Millis tick() const { return tick_; }

  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  [[nodiscard]] const Field& time() const { return fields_[time_index_]; }
  [[nodiscard]] const Field& sequence() const { return fields_[sequence_index_]; }
  [[nodiscard]] std::vector<Field> node_fields() const;
  [[nodiscard]] const Field* caller_field() const;  // null if there is none
  [[nodiscard]] unsigned bits() const { return fields_.front().shift + fields_.front().bits; }
  [[nodiscard]] std::uint64_t max_node() const;

  [[nodiscard]] Tick tick_at(UnixMs time) const;          // the one that holds `time`
  [[nodiscard]] Tick first_tick_from(UnixMs time) const;  // the first to start at or after `time`
  [[nodiscard]] UnixMs start_of(Tick tick) const { return epoch_ + tick * tick_; }

  // Throws BadInput if `id` is wider than the layout or its time is past the year 9999.
  [[nodiscard]] UnixMs time_of(std::uint64_t id) const;
  [[nodiscard]] std::uint64_t node_of(std::uint64_t id) const;

  // The rest needs IDs that sort by time, which `decode` alone can do without.
  [[nodiscard]] bool sorts_by_time() const { return time_index_ == 0; }

  // The first tick whose IDs would not fit.
  [[nodiscard]] Tick end_tick() const { return end_tick_; }

  // The IDs of all earlier ticks are below this value, and those of `tick` and later ones are not.
  [[nodiscard]] std::uint64_t lower_bound(Tick tick) const;

  // The first tick whose IDs are all above `id`; end_tick() if there is none.
  [[nodiscard]] Tick first_tick_above(std::uint64_t id) const;

  // Each part must fit its field. The caller's field is left at 0.
  [[nodiscard]] std::uint64_t compose(Tick tick, std::uint64_t node, std::uint64_t sequence) const;

  // The bits of the caller's field, for field_bits().
  [[nodiscard]] std::uint64_t caller_mask() const { return caller_mask_; }

  // Whether both make the same IDs, whatever their fields are called.
  [[nodiscard]] bool same_ids_as(const Layout& other) const;

 private:
  [[nodiscard]] bool is_node(const Field& field) const {
    return &field != &time() && &field != &sequence() && !field.is_callers();
  }

  std::string name_;
  std::vector<Field> fields_;
  std::size_t time_index_ = 0;
  std::size_t sequence_index_ = 0;
  std::uint64_t caller_mask_ = 0;
  UnixMs epoch_;
  Millis tick_{};
  Tick end_tick_ = 0;
};

}  // namespace idmint
