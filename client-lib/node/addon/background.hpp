#pragma once

#include "request.hpp"

namespace idmint::node {

// Runs the request on a thread of its own, and then calls `done` with the outcome, if its event loop is still
// there. libuv's pool has only four threads, which an outage would take from files, DNS and crypto. Nothing
// ever waits for this thread, so it delays neither an exit nor the end of a worker.
void run_in_background(napi_env env, SharedGenerator generator, Request request, napi_value done);

}  // namespace idmint::node
