#pragma once

#include <map>
#include <vector>

#include "cluster/cluster.h"
#include "model/readings.h"
#include "scheduler/power_events.h"

namespace wattle {

// Which nodes are too hot, or failing. A node stays so until a reading shows that it is not.
class NodeHealth {
 public:
  explicit NodeHealth(double hot_celsius) : hot_celsius_(hot_celsius) {}

  void observe(NodeId node, const NodeReading& reading);

  [[nodiscard]] bool is_fit(NodeId node) const { return !faults_.contains(node); }
  void add_alarms(const Cluster& cluster, std::vector<Alarm>& alarms) const;

 private:
  enum Sign : std::uint8_t { kTemperature, kThrottle, kXid };
  // By GPU and sign, since one source may give only some signs.
  using Faults = std::map<std::pair<int, Sign>, std::string>;
  void judge(const GpuReading& gpu, Faults& faults) const;

  double hot_celsius_;
  std::map<NodeId, Faults> faults_;
};

}  // namespace wattle
