#pragma once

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
      : generator_(generator),
        period_(period),
        reading_({{witness_key(generator)}, {generator.key_format.render("", period)}}) {}

  // Sends what is due.
  Outcome<> read(StoreQueue& store, BootMs now) {
    if (is_read_) return {};
    if (auto read = reading_.advance(store, now); !read) return read;
    for (const AddResult& result : reading_.results()) {
      const auto* error = std::get_if<StoreError>(&result);
      if (error == nullptr) continue;
      const std::string why = error->what();
      reading_.retry_refused(now + 250ms);
      return Refusal{Code::unavailable, why};
    }
    is_read_ = true;
    const auto* witness = std::get_if<Counted>(&reading_.results().front());
    const auto* own = std::get_if<Counted>(&reading_.results().back());
    exists_ = witness != nullptr;
    if (!exists_) return {};
    floor_ = Serial{Serial::of(witness->before).period}.number();
    if (own != nullptr && own->before > 1 && generator_.needs_key())
      floor_ = std::max(floor_, Serial{period_, std::min(own->before - 1, Serial::max_count)}.number());
    return {};
  }

  void take_over(const OldSerial& old) {
    std::tie(is_read_, exists_, floor_) = std::tie(old.is_read_, old.exists_, old.floor_);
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
