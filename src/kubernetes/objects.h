#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "clients/kube_quantity.h"
#include "discovery/node_labels.h"

namespace wattle {

struct Taint {
  std::string key, value, effect;
  bool operator==(const Taint&) const = default;
};

// The parts of a Node that bear on scheduling, so that a heartbeat changes nothing.
struct KubeNode {
  std::string name;
  Labels labels;
  std::vector<Taint> taints;  // only those that keep pods off
  Quantities allocatable;
  bool usable = true;  // ready, and not cordoned
  bool operator==(const KubeNode&) const = default;
};

// A pod's hard rules about nodes.
struct NodeRules {
  struct Requirement {
    bool on_name = false;  // otherwise on a label
    std::string key, op;
    std::vector<std::string> values;
    friend auto operator<=>(const Requirement&, const Requirement&) = default;
  };
  struct Toleration {
    std::string key, op, value, effect;
    friend auto operator<=>(const Toleration&, const Toleration&) = default;
  };
  std::vector<Requirement> selector;
  std::vector<std::vector<Requirement>> any_of;  // no terms: no rule
  std::vector<Toleration> tolerations;

  [[nodiscard]] bool allow(const KubeNode& node) const;
  friend auto operator<=>(const NodeRules&, const NodeRules&) = default;
};

struct KubePod {
  // What changes with every write, and so is left out when two states of a pod are compared.
  struct Version {
    std::string text;
    std::string stated_reason;  // the message of its PodScheduled condition
    bool operator==(const Version& /*other*/) const { return true; }
  };

  std::string uid, space, name, node;
  Quantities requests;
  bool finished = false;
  bool succeeded = false;
  bool deleting = false;
  bool ours = false;  // the rest is read only if so
  bool gated = false;
  int priority = 0;
  Time created{};
  std::optional<Time> checkpointed;
  std::vector<int> rank;  // the indexes that order it in its gang
  Labels settings;        // its wattle.dev/ annotations, without that prefix
  NodeRules rules;
  std::string unchecked;  // a hard constraint that Wattle cannot evaluate
  Version version;

  [[nodiscard]] std::string full_name() const { return space + "/" + name; }
  bool operator==(const KubePod&) const = default;
};

KubeNode read_node(const Value& object);
KubePod read_pod(const Value& object);

}  // namespace wattle
