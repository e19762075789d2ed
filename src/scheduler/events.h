#pragma once

#include <memory>
#include <string>
#include <variant>

#include "cluster/cluster.h"
#include "workload/allocation.h"
#include "workload/job.h"

namespace wattle {

// The driver picks small ids, and may use one again after its job has ended.
struct JobSubmitted {
  JobId id;
  Job job;
  Time submitted{};  // may be earlier than now, for a job that the driver found already waiting
};

// The job has left, from the queue or from its nodes. A start that failed ends this way too.
struct JobEnded {
  JobId id;
  bool completed = true;
};

// One member has left its node, and the rest run on.
struct MemberEnded {
  JobId id;
  int member = 0;
};

// Something that this scheduler did not place has come to a node, or left it.
struct ForeignUse {
  NodeId node;
  Resources held;
  bool arrived = true;
};

// An unavailable node takes no new jobs. What runs there stays charged until it ends.
struct NodeAvailability {
  NodeId node;
  bool available = true;
};

// Nodes keep their ids, and a node with running members keeps at least its GPUs.
struct ClusterChanged {
  std::shared_ptr<const Cluster> cluster;
};

using Event =
    std::variant<JobSubmitted, JobEnded, MemberEnded, ForeignUse, NodeAvailability, ClusterChanged>;

// A proposal. It is charged from now until the driver reports that it ended or failed.
struct Start {
  JobId id;
  Allocation allocation;
  double speed = 1;  // predicted
};

// The job cannot run on this cluster. It blocks nothing, and stays until the driver ends it.
struct Refuse {
  JobId id;
  std::string reason;
};

using Decision = std::variant<Start, Refuse>;

}  // namespace wattle
