#include "discovery/sources.h"

#include <array>

#include "cluster/catalogue.h"

namespace wattle {

std::span<const Source> sources() {
  static constexpr auto kSources = std::to_array<Source>({
      {"ibnetdiscover", discover_ibnetdiscover},
      {"table", discover_table},
  });
  return kSources;
}

NodeType assumed_node_type(const DiscoveryOptions& options, Warnings& warnings) {
  if (options.node_type) return *options.node_type;
  NodeType type = builtin_node_type("dgx-h100");
  warnings.push_back("the input does not say what the nodes are, so they are taken for " +
                     type.name + "; choose with --node-type");
  return type;
}

}  // namespace wattle
