// What `state: ephemeral` and --dev make of a config.
#include "config/reader/parts.hpp"
#include "config/reader/reader.hpp"
#include "protocol/base/text.hpp"

namespace idmint::config {

void check_needs_no_state(const Config& config) {
  if (config.node.number) {
    throw BadInput(
        "{}: with `state: ephemeral`, a fixed node number would repeat IDs after a restart or in a second "
        "copy; claim one with `node: {{store: NAME}}`, or keep the state",
        config.node.origin);
  }
  for (const Generator& generator : config.generators) {
    if (!generator.has_local_counter()) continue;
    throw BadInput(
        "{}: with `state: ephemeral`, {} would count from the start after each restart; give it a `store`, "
        "or "
        "keep the state",
        generator.origin, quote(generator.name));
  }
}

// The config's socket, ports and state are left alone, or a host's apps could take these IDs for real ones.
void adapt_for_development(Config& config) {
  config.development = true;
  config.state = State::ephemeral;
  config.socket.clear();
  config.socket_group.clear();
  config.listen = {HostPort{"127.0.0.1", 7390}, HostPort{"127.0.0.1", 7391}};
  config.node.pool.reset();
  config.stores.clear();
  for (Generator& generator : config.generators) {
    generator.store.clear();
    generator.key_format = {};
    generator.segment.reset();
    generator.create_keys = false;
    generator.host_scope = true;
  }
}

}  // namespace idmint::config
