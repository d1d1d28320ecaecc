#pragma once

#include <stdexcept>

namespace idmint {

// Text or a file that a person has to correct. The message gives the cause and the fix.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace idmint
