#pragma once

#include <span>
#include <vector>

#include "cluster/cluster.h"
#include "kubernetes/objects.h"

namespace wattle {

// The fabric path, NVLink domain, rack and software versions that each node's labels give.
// docs/kubernetes.md lists the labels. Whatever they say, the paths form trees.
std::vector<Node> wiring_from_labels(std::span<const KubeNode* const> nodes);

// The GPU model and memory that a node's labels give; neutral figures if they give none.
GpuModel gpu_from_labels(const KubeNode& node);

}  // namespace wattle
