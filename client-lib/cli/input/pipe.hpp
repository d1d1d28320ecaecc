#pragma once

#include <unistd.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "client-lib/cli/terminal/progress_bar.hpp"
#include "protocol/base/text.hpp"

namespace idmint::cli {

// The standard streams of a command that turns its input into its output. Output keeps pace with input,
// messages stand where they belong in it, and a terminal shows the progress.
class Pipe {
 public:
  // `input` is a descriptor that stays the caller's.
  explicit Pipe(int input = STDIN_FILENO);

  // Feeds all of the input to `reader` as it comes, in pieces that end anywhere.
  void read_into(auto& reader) try {
    read([&](std::string_view piece) { reader.feed(piece); });
    reader.finish();
  } catch (const BadInput&) {
    flush();
    throw;
  }

  // What is appended here is printed after the current piece.
  std::string& output() { return output_; }

  void flush();

  void note(std::string_view message);

  // Reports a value that is bad, while the rest go on. `line` is 0 for an argument.
  void fail(std::uint64_t line, std::string_view message);

  [[nodiscard]] bool has_failed() const { return failures_ > 0; }

  // Prints what is left, and gives the exit status.
  int finish();

 private:
  void read(const std::function<void(std::string_view)>& take);

  int input_;
  ProgressBar progress_;
  std::string output_;
  std::uint64_t failures_ = 0;
};

}  // namespace idmint::cli
