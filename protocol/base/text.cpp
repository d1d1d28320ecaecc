#include "protocol/base/text.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>

namespace idmint {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string on_one_line(std::string_view text) {
  std::string joined;
  std::istringstream lines{std::string{text}};
  for (std::string line; std::getline(lines, line);) {
    if (!joined.empty()) joined += joined.ends_with(':') || joined.ends_with('.') ? " " : "; ";
    joined += printable(trim(line));
  }
  return joined;
}

std::string to_lower(std::string_view text) {
  std::string lowered{text};
  for (char& letter : lowered)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lowered;
}

std::uint64_t parse_number(std::string_view digits, std::uint64_t min, std::uint64_t max) {
  const auto number = to_number(digits);
  if (!number || *number < min || *number > max)
    throw BadInput("{} is not a whole number from {} to {}", quote(digits), min, max);
  return *number;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  word = word.substr(0, 128);
  const auto distance = [word](const std::string& known) { return edit_distance(word, known); };
  const auto nearest = std::ranges::min_element(candidates, {}, distance);
  const bool near =
      nearest != candidates.end() && distance(*nearest) <= std::max(word.size(), nearest->size()) / 2;
  return near ? fmt::format("; did you mean {}?", quote(*nearest)) : ".";
}

}  // namespace idmint
