#pragma once

#include <atomic>
#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

// Throws unless take() gives more than every call that had returned before it began. Those calls may be in
// any thread or process that shares `highest_returned`.
template <typename Take>
std::uint64_t take_above(std::atomic<std::uint64_t>& highest_returned, Take take) {
  std::uint64_t before = highest_returned;
  const std::uint64_t id = take();
  if (id <= before) throw std::runtime_error(std::to_string(id) + " came after " + std::to_string(before));
  while (before < id && !highest_returned.compare_exchange_weak(before, id)) continue;
  return id;
}

// As 64-bit integers.
inline void write_ids(std::ofstream& file, const std::vector<std::uint64_t>& ids) {
  file.write(reinterpret_cast<const char*>(ids.data()),
             static_cast<std::streamsize>(ids.size() * sizeof ids[0]));
}
