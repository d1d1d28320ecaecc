#pragma once

#include "daemon/core/state/snapshot.hpp"
#include "daemon/core/store/add_batch.hpp"
#include "protocol/wire/names.hpp"

namespace idmint::core {

// The records that release 0.1.0 kept for a serial among a store's counters. They are only read. PREFIX is
// the key_format up to its first placeholder, and NAME the generator's.
//
//   PREFIXNAME#witness       the setup key. It shows that an admin has set the serial up, and holds the
//                            earliest period that may be used.
//   PREFIXNAME#UDAY#[KEY#]   a flag for each counter that was made, so a missing counter with a flag was
//                            lost. U is the period's unit, and DAY its first day since 1970.
//   the generator's own counter, which is the floor of all its keys if it has keys.
class LegacySerial {
 public:
  LegacySerial(const config::Generator& generator, Day period)
      : generator_(generator), period_(period), reading_(std::vector{Add{setup_key(generator)}}) {}

  // Sends what is due: a read of the setup key, and then of the keys' floor.
  Outcome<> read(StoreQueue& store, BootMs now) {
    while (!kept_.is_read) {
      if (auto read = reading_.advance(store, now); !read) return read;
      const AddResult result = reading_.results().front();
      if (const auto* error = std::get_if<StoreError>(&result)) {
        reading_.retry_refused(now + 250ms);
        return Refusal{Code::unavailable, error->what()};
      }
      const std::uint64_t next =
          std::holds_alternative<Counted>(result) ? std::get<Counted>(result).before : 0;
      if (kept_.exists) {
        if (next > 1) kept_.floor = Serial{period_, std::min(next - 1, Serial::max_count)}.number();
        kept_.is_read = true;
      } else {
        kept_.exists = next > 0;
        kept_.floor = Serial{Serial::of(next).date}.number();
        period_ = std::max(period_, Serial::of(next).date);
        kept_.is_read = !kept_.exists || !generator_.needs_key();
        reading_ = AddBatch{std::vector{Add{generator_.key_format.render("", period_)}}};
      }
    }
    return {};
  }

  void take_over(const LegacySerial& old) {
    if (old.kept_.is_read) kept_ = old.kept_;
  }

  [[nodiscard]] bool is_read() const { return kept_.is_read; }
  [[nodiscard]] bool exists() const { return kept_.exists; }
  [[nodiscard]] std::uint64_t floor() const { return kept_.floor; }

  [[nodiscard]] std::string created_flag_key(const std::string& name, Day period) const {
    constexpr std::string_view units = "-ymd";  // in the order of SerialFormat::Period
    const std::string_view key = split_name(name).key;
    return record_key(
        generator_, fmt::format("{}{}#{}{}", units.at(static_cast<std::size_t>(generator_.serial().period())),
                                period.time_since_epoch().count(), key, key.empty() ? "" : "#"));
  }

  static std::string setup_key(const config::Generator& generator) {
    return record_key(generator, "witness");
  }

 private:
  // What outlasts a reload, once all of it has been read.
  struct Kept {
    bool is_read = false;
    bool exists = false;
    std::uint64_t floor = 0;
  };

  static std::string record_key(const config::Generator& generator, std::string_view what) {
    const std::string& format = generator.key_format.text;
    return fmt::format("{}{}#{}", format.substr(0, format.find('{')), generator.name, what);
  }

  const config::Generator& generator_;
  Day period_;
  AddBatch reading_;
  Kept kept_;
};

}  // namespace idmint::core
