#include "discovery/node_survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/text.h"
#include "cluster/catalogue.h"

namespace wattle {
namespace {

void link_all_pairs(NodeLayout& layout) {
  constexpr DeviceLink kThroughSwitch{DeviceLink::kNvlink, 12};
  for (GpuSite& site : layout) {
    std::ranges::replace_if(
        site.links, [](DeviceLink link) { return link.path != DeviceLink::kSelf; }, kThroughSwitch);
  }
}

}  // namespace

NodeSurvey survey_any(const TextFile& file) {
  if (contains(file.text, "<topology")) return survey_hwloc(file);
  return contains(file.text, "<system") ? survey_nccl_xml(file) : survey_nvidia_smi(file);
}

void apply_survey(const NodeSurvey& survey, Cluster& cluster, Warnings& warnings) {
  bool applied = false;
  for (NodeType& type : cluster.types) {
    if (type.gpus != count_of(survey.layout)) continue;
    applied = true;
    type.layout = survey.layout;
    if (survey.shows_nvlinks || type.gpu.nvlink_bandwidth == 0) continue;
    link_all_pairs(type.layout);
    warnings.push_back(fmt::format(
        "the layout does not show NVLinks, so all GPUs of {} are taken to have them", type.name));
  }
  if (!applied) {
    throw InputError(fmt::format("the layout has {}, and no node type has",
                                 counted(count_of(survey.layout), "GPU")),
                     "use the layout of one of the cluster's nodes");
  }
}

Cluster surveyed_node(const NodeSurvey& survey, const std::optional<NodeType>& type,
                      Warnings& warnings) {
  NodeType made_up =
      typical_node_type("surveyed", gpu_model(survey.gpu_model), count_of(survey.layout));
  if (survey.cpus > 0) made_up.cpus = survey.cpus * kMilli;
  std::set<std::string> nics;
  for (const GpuSite& site : survey.layout) nics.insert(site.nic);
  if (!nics.empty() && !nics.contains("")) made_up.nics = count_of(nics);
  if (survey.layout.empty()) warnings.emplace_back("no GPU was found");

  Cluster cluster;
  cluster.nodes.add(
      {survey.host.empty() ? "node" : survey.host, cluster.types.add(type.value_or(made_up))});
  apply_survey(survey, cluster, warnings);
  return cluster;
}

void check_gpu_count(int gpus) {
  if (gpus <= limits::kGpusPerNode) return;
  throw InputError("the node has more than " + counted(limits::kGpusPerNode, "GPU"),
                   "check that the file is of one node");
}

void assign_nics(NodeLayout& layout, const std::vector<std::string>& nics,
                 const std::vector<std::vector<DeviceLink::Path>>& paths) {
  if (nics.empty()) return;
  std::vector<int> users(nics.size());
  for (std::size_t gpu = 0; gpu < layout.size(); ++gpu) {
    std::size_t best = 0;
    for (std::size_t nic = 1; nic < nics.size(); ++nic) {
      if (std::pair(paths[gpu][nic], users[nic]) < std::pair(paths[gpu][best], users[best]))
        best = nic;
    }
    ++users[best];
    layout[gpu].nic = nics[best];
  }
}

}  // namespace wattle
