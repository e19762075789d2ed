#include "kubernetes/wiring_labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/text.h"
#include "cluster/catalogue.h"

namespace wattle {
namespace {

using Tiers = std::array<std::string, limits::kTiers>;

std::string first_label(const KubeNode& node, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto found = node.labels.find(key); found != node.labels.end()) return found->second;
  }
  return "";
}

Tiers labelled_tiers(const KubeNode& node) {
  Tiers tiers;
  for (std::size_t tier = 0; tier < tiers.size(); ++tier) {
    tiers.at(tier) = first_label(node, {fmt::format("fabric.topograph.run/tier-{}", tier)});
  }
  if (tiers == Tiers()) {
    tiers = {first_label(node,
                         {"network.topology.nvidia.com/leaf", "network.topology.nvidia.com/block"}),
             first_label(node, {"network.topology.nvidia.com/spine"}),
             first_label(node, {"network.topology.nvidia.com/core",
                                "network.topology.nvidia.com/datacenter"})};
  }
  return tiers[0] == "no-topology" ? Tiers() : tiers;
}

// A node that lacks an upper label takes it from another node on the same switch.
void fill_upper_tiers(std::vector<Tiers>& all) {
  for (std::size_t tier = 1; tier < Tiers().size(); ++tier) {
    std::map<std::string, std::string> parents;
    for (const Tiers& tiers : all) {
      if (!tiers.at(tier - 1).empty() && !tiers.at(tier).empty())
        parents.emplace(tiers.at(tier - 1), tiers.at(tier));
    }
    for (Tiers& tiers : all) {
      if (tiers.at(tier).empty()) tiers.at(tier) = parents[tiers.at(tier - 1)];
    }
  }
}

// Each name includes those above it, since sites use "leaf-1" under every spine.
std::vector<std::string> path_of(const Tiers& tiers) {
  std::vector<std::string> path;
  for (auto name = tiers.rbegin(); name != tiers.rend(); ++name) {
    if (!name->empty()) path.push_back(path.empty() ? *name : path.back() + "/" + *name);
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace

std::vector<Node> wiring_from_labels(std::span<const KubeNode* const> nodes) {
  std::vector<Tiers> tiers;
  for (const KubeNode* node : nodes) tiers.push_back(labelled_tiers(*node));
  fill_upper_tiers(tiers);
  // Leaves alone say nothing of what is above them, so they are taken to be connected.
  if (std::ranges::all_of(
          tiers, [](const Tiers& path) { return path_of(path).size() <= 1 && path[1].empty(); })) {
    for (Tiers& path : tiers) path.back() = "fabric";
  }

  std::vector<Node> wired;
  for (const KubeNode* node : nodes) {
    wired.push_back(
        {.name = node->name,
         .fabric = path_of(tiers[wired.size()]),
         .nvlink_domain = first_label(
             *node, {"accelerator.topograph.run/domain", "network.topology.nvidia.com/accelerator",
                     "nvidia.com/gpu.clique"}),
         .rack = first_label(*node, {"wattle.dev/rack", "topology.kubernetes.io/rack", "rack"}),
         .driver = first_label(
             *node, {"nvidia.com/cuda.driver-version.major", "nvidia.com/cuda.driver.major"}),
         .cuda = first_label(
             *node, {"nvidia.com/cuda.runtime-version.major", "nvidia.com/cuda.runtime.major"})});
  }
  return wired;
}

GpuModel gpu_from_labels(const KubeNode& node) {
  GpuModel gpu =
      gpu_model(first_label(node, {"nvidia.com/gpu.product", "amd.com/gpu.product-name"}));
  // The driver keeps some for itself, so 81559 MiB is an 80 GB card.
  const std::string mebibytes = first_label(node, {"nvidia.com/gpu.memory"});
  if (all_digits(mebibytes) && mebibytes.size() <= 9) {
    const Bytes reported = parse_bytes(mebibytes + "Mi");
    if (reported > gpu.memory || reported < gpu.memory / 10 * 9) gpu.memory = reported;
  }
  return gpu;
}

}  // namespace wattle
