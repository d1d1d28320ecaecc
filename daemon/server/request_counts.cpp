#include "daemon/server/request_counts.hpp"

#include <utility>

#include "protocol/wire/names.hpp"

namespace idmint::server {

void RequestCounts::follow(const std::vector<config::Generator>& generators) {
  decltype(by_generator_) kept;
  for (const config::Generator& generator : generators) kept.emplace(generator.name, of(generator.name));
  by_generator_ = std::move(kept);
  last_ = nullptr;
}

void RequestCounts::add(std::string_view generator, Code code, std::uint32_t requests) {
  if (last_ == nullptr || last_->first != generator) {
    const auto found = by_generator_.find(generator);
    last_ = found != by_generator_.end() ? &*found : nullptr;
  }
  ByCode& counts = last_ != nullptr ? last_->second : of_no_generator_;
  counts.at(static_cast<std::size_t>(code)) += requests;
}

RequestCounts::ByCode RequestCounts::of(std::string_view generator) const {
  const auto found = by_generator_.find(generator);
  return found != by_generator_.end() ? found->second : ByCode{};
}

void RequestMeter::note_name(std::string_view name) {
  is_for_ids_ = true;
  const bool is_as_before =
      name.starts_with(generator_) && (name.size() == generator_.size() || name[generator_.size()] == ':');
  // One byte more than any generator's name has is enough to match none.
  if (!is_as_before) generator_ = split_name(name.substr(0, max_name_bytes + 1)).generator;
}

void RequestMeter::end_wait() {
  if (is_for_ids_) waited_ += std::chrono::ceil<runtime::Histogram::Duration>(Clock::now() - waits_since_);
}

void RequestMeter::count(Code code, std::uint32_t requests) {
  counts_.add(is_for_ids_ ? generator_ : std::string_view{}, code, requests);
  if (std::exchange(is_for_ids_, false)) counts_.add_waits(std::exchange(waited_, {}), requests);
}

}  // namespace idmint::server
