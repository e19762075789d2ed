#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "kubernetes/objects.h"

namespace wattle {
namespace {

bool meets(const KubeNode& node, const NodeRules::Requirement& rule) {
  const auto label = node.labels.find(rule.key);
  const bool present = rule.on_name || label != node.labels.end();
  if (!present) return rule.op == "NotIn" || rule.op == "DoesNotExist";
  const std::string& value = rule.on_name ? node.name : label->second;
  if (rule.op == "In" || rule.op == "NotIn") {
    return (std::ranges::count(rule.values, value) > 0) == (rule.op == "In");
  }
  if ((rule.op == "Gt" || rule.op == "Lt") && all_digits(value) && rule.values.size() == 1) {
    const auto have = std::strtoll(value.c_str(), nullptr, 10);
    const auto bound = std::strtoll(rule.values[0].c_str(), nullptr, 10);
    return rule.op == "Gt" ? have > bound : have < bound;
  }
  return rule.op == "Exists";
}

bool tolerates(const NodeRules::Toleration& toleration, const Taint& taint) {
  return (toleration.effect.empty() || toleration.effect == taint.effect) &&
         (toleration.key.empty() || toleration.key == taint.key) &&
         (toleration.op == "Exists" || toleration.value == taint.value);
}

}  // namespace

bool NodeRules::allow(const KubeNode& node) const {
  const auto all_met = [&](const std::vector<Requirement>& rules) {
    return std::ranges::all_of(rules, [&](const Requirement& rule) { return meets(node, rule); });
  };
  const auto term_met = [&](const auto& term) { return !term.empty() && all_met(term); };
  const auto tolerated = [&](const Taint& taint) {
    return std::ranges::any_of(tolerations,
                               [&](const Toleration& own) { return tolerates(own, taint); });
  };
  return all_met(selector) && (any_of.empty() || std::ranges::any_of(any_of, term_met)) &&
         std::ranges::all_of(node.taints, tolerated);
}

}  // namespace wattle
