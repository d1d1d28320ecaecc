// take_texts NAME STEP... prints what one handle gives at each step:
//   text, text:KEY, number, number:KEY   one ID, through the C++ wrapper
//   room:BYTES                           one text through the C API, into so many bytes
//   fork                                 the child takes one text, and then the parent goes on
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include <idmint/idmint.hpp>

namespace {

std::string take_into(const char* name, std::size_t bytes) {
  idmint_generator* handle = nullptr;
  idmint::Error::check(idmint_open(name, nullptr, &handle));
  std::vector<char> text(bytes, 'x');
  const int result = idmint_next_text(handle, text.data(), bytes);
  idmint_close(handle);
  idmint::Error::check(result);
  return text.data();
}

void take_step(idmint::Generator& generator, const char* name, const std::string& step) {
  const std::size_t colon = step.find(':');
  const std::string action = step.substr(0, colon);
  const std::string key = colon == std::string::npos ? "" : step.substr(colon + 1);
  if (action == "text") {
    std::cout << (key.empty() ? generator.next_text() : generator.next_text_for(key)) << '\n';
  } else if (action == "number") {
    std::cout << (key.empty() ? generator.next() : generator.next_for(key)) << '\n';
  } else if (action == "room") {
    std::cout << take_into(name, std::stoul(key)) << '\n';
  } else if (const pid_t child = ::fork(); child == 0) {
    std::cout << generator.next_text() << '\n';
    ::_exit(0);
  } else {
    ::waitpid(child, nullptr, 0);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::cout << std::unitbuf;
  idmint::Generator generator{argv[1]};
  for (int step = 2; step < argc; ++step) take_step(generator, argv[1], argv[step]);
} catch (const idmint::Error& error) {
  std::cout << "error " << error.code() << ": " << error.what() << '\n';
}
