#pragma once

#include "request.hpp"

namespace idmint::node {

class Delivery;

// Runs the request on a thread of its own, and then calls `done` with the outcome, if its event loop is still
// there. libuv's pool has only four threads, which an outage would take from files, DNS and crypto. Nothing
// ever waits for this thread, so it delays neither process.exit() nor the termination of a worker.
std::weak_ptr<Delivery> run_in_background(napi_env env, SharedGenerator generator, Request request,
                                          napi_value done);

// A delivery keeps its event loop alive until it is made or abandoned.
void abandon(napi_env env, const std::weak_ptr<Delivery>& delivery);

}  // namespace idmint::node
