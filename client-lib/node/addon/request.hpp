// The calls of libidmint that may wait. src/source.ts has their requests and answers as JavaScript sees them.
#pragma once

#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include <idmint/idmint.h>

#include "values.hpp"

namespace idmint::node {

// A request that is under way shares it, so it outlasts close(), garbage collection and its worker.
using SharedGenerator = std::shared_ptr<idmint_generator>;

struct Failure {
  int code;
  std::string message;
};

using Outcome = std::variant<std::vector<std::uint64_t>, std::string, Failure>;

// It holds nothing of JavaScript's, so any thread may run it.
using Request = std::function<Outcome(idmint_generator*)>;

Request read_request(napi_env env, napi_value request);
napi_value new_outcome(napi_env env, const Outcome& outcome);

}  // namespace idmint::node
