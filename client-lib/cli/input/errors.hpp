#pragma once

#include "protocol/base/text.hpp"

namespace idmint::cli {

// Text that does not even resemble an ID or a time. It may be a heading, or a row of several columns.
struct Unrecognised : BadInput {
  using BadInput::BadInput;
};

// A fault that every row would have, such as a flag that is missing, so that reading on is no use.
struct BadTable : BadInput {
  using BadInput::BadInput;
};

}  // namespace idmint::cli
