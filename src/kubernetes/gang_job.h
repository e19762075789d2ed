#pragma once

#include <string>
#include <vector>

#include "kubernetes/node_directory.h"

namespace wattle {

// A gang's pods that have not been deleted, by their state.
struct GangPods {
  std::vector<const KubePod*> pending;
  std::vector<const KubePod*> placed;
  std::vector<NodeId> placed_on;  // one for each of `placed`
  int succeeded = 0;
};

struct GangJob {
  // Why no job can be made of the pods yet; empty if one is.
  std::string obstacle;
  std::string obstacle_code;  // the same in one word, for the pods' conditions
  Job job;
  Time submitted{};
  std::vector<std::string> uids;  // of its members in rank order
};

// "NAMESPACE/GANG" for a pod of a gang. A pod on its own has a key that no gang can have.
std::string gang_key(const KubePod& pod);

// The job that starts a gang, or that completes one whose other pods are placed. Pods beyond the
// gang's size follow one at a time. Requires a pending pod.
GangJob make_gang_job(GangPods pods, NodeDirectory& nodes);

}  // namespace wattle
