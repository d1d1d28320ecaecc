#pragma once

#include "daemon/core/state/snapshot.hpp"
#include "daemon/core/store/add_batch.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {

// What release 0.1.0 has left of a serial among a store's counters. They are only read.
//
//   a witness   It shows that an admin has set the serial up, and holds the earliest period that may be used.
//   a mark for each counter that was made, so that one which is missing though it has a mark was lost.
//   the generator's own counter, which is the floor of all its keys if it has keys.
class OldSerial {
 public:
  OldSerial(const config::Generator& generator, Day period)
      : generator_(generator), period_(period), reading_(std::vector{Add{witness_key(generator)}}) {}

  // Sends what is due: a read of the witness, and then of the keys' floor.
  Outcome<> read(StoreQueue& store, BootMs now) {
    while (!is_read_) {
      if (auto read = reading_.advance(store, now); !read) return read;
      const AddResult result = reading_.results().front();
      if (const auto* error = std::get_if<StoreError>(&result)) {
        reading_.retry_refused(now + 250ms);
        return Refusal{Code::unavailable, error->what()};
      }
      const std::uint64_t next =
          std::holds_alternative<Counted>(result) ? std::get<Counted>(result).before : 0;
      if (exists_) {
        if (next > 1) floor_ = Serial{period_, std::min(next - 1, Serial::max_count)}.number();
        is_read_ = true;
      } else {
        exists_ = next > 0;
        floor_ = Serial{Serial::of(next).period}.number();
        period_ = std::max(period_, Serial::of(next).period);
        is_read_ = !exists_ || !generator_.needs_key();
        reading_ = AddBatch{std::vector{Add{generator_.key_format.render("", period_)}}};
      }
    }
    return {};
  }

  void take_over(const OldSerial& old) {
    if (old.is_read_) std::tie(is_read_, exists_, floor_) = std::tie(old.is_read_, old.exists_, old.floor_);
  }

  [[nodiscard]] bool is_read() const { return is_read_; }
  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] std::uint64_t floor() const { return floor_; }

  [[nodiscard]] std::string mark_key(const std::string& name, Day period) const {
    constexpr std::string_view units = "-ymd";  // in the order of SerialFormat::Period
    const std::string_view key = split_name(name).key;
    return record_key(
        generator_, fmt::format("{}{}#{}{}", units.at(static_cast<std::size_t>(generator_.serial().period())),
                                period.time_since_epoch().count(), key, key.empty() ? "" : "#"));
  }

  static std::string witness_key(const config::Generator& generator) {
    return record_key(generator, "witness");
  }

 private:
  static std::string record_key(const config::Generator& generator, std::string_view what) {
    const std::string& format = generator.key_format.text;
    return fmt::format("{}{}#{}", format.substr(0, format.find('{')), generator.name, what);
  }

  const config::Generator& generator_;
  Day period_;
  AddBatch reading_;
  bool is_read_ = false;
  bool exists_ = false;
  std::uint64_t floor_ = 0;
};

}  // namespace idmint::core
