#include "discovery/sources.h"

#include <array>

#include "cluster/catalogue.h"
#include "discovery/node_survey.h"

namespace wattle {

namespace {

template <NodeSurvey (*survey)(const TextFile&)>
Cluster discover_one_node(std::span<const TextFile> files, const DiscoveryOptions& options,
                          Warnings& warnings) {
  if (files.size() > 1) throw InputError("this source describes one node", "give one file");
  return surveyed_node(files.empty() ? survey_this_machine() : survey(files.front()),
                       options.node_type, warnings);
}

}  // namespace

std::span<const Source> sources() {
  static constexpr auto kSources = std::to_array<Source>({
      {"ibnetdiscover", discover_ibnetdiscover},
      {"table", discover_table},
      {"nvidia-smi-topo", discover_one_node<survey_nvidia_smi>},
      {"nccl-xml", discover_one_node<survey_nccl_xml>},
      {"hwloc", discover_one_node<survey_hwloc>, true},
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
