#pragma once

// Keeps the daemon alive under a limit on its address space, where an allocation can fail.
//
// Some code can't recover from that, above all a step of the engine. So a few MiB are set aside, and given up
// piece by piece when an allocation would fail. Until that much is free again, the server takes on no more
// load.
namespace idmint::runtime {

// Sets that memory aside, and makes threads cheap. It must come before the first thread is started.
void prepare_memory();

// Tries to set aside again what was given up, and gives whether some is still missing.
bool memory_is_short();

}  // namespace idmint::runtime
