#pragma once

#include "discovery/faults.h"

namespace wattle {

// What differs in the nodes, cables, tiers and power limits. The order of nodes does not count.
std::vector<Remark> find_changes(const Cluster& before, const Cluster& after);

}  // namespace wattle
