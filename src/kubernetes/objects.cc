#include "kubernetes/objects.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "io/timestamp.h"

namespace wattle {
namespace {

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

template <class Test>
bool any_item(const Value& list, Test test) {
  return std::ranges::any_of(list.items(), test);
}

NodeRules read_rules(const Value& spec) {
  NodeRules rules;
  for (const Value& label : spec["nodeSelector"].items()) {
    rules.selector.push_back({false, label.key(), "In", {label.text()}});
  }
  for (const Value& term :
       spec["affinity"]["nodeAffinity"][kRequired]["nodeSelectorTerms"].items()) {
    auto& requirements = rules.any_of.emplace_back();
    for (const bool on_name : {false, true}) {
      for (const Value& rule : term[on_name ? "matchFields" : "matchExpressions"].items()) {
        requirements.push_back({on_name, rule["key"].text(), rule["operator"].text()});
        for (const Value& value : rule["values"].items())
          requirements.back().values.push_back(value.text());
      }
    }
  }
  for (const Value& item : spec["tolerations"].items()) {
    rules.tolerations.push_back(
        {item["key"].text(), item["operator"].text(), item["value"].text(), item["effect"].text()});
  }
  return rules;
}

std::string unchecked_constraint(const Value& spec) {
  const Value& affinity = spec["affinity"];
  if (!affinity["podAffinity"][kRequired].items().empty()) return "required pod affinity";
  if (!affinity["podAntiAffinity"][kRequired].items().empty()) return "required pod anti-affinity";
  if (any_item(spec["topologySpreadConstraints"], [](const Value& rule) {
        return rule["whenUnsatisfiable"].text() == "DoNotSchedule";
      })) {
    return "a topology spread constraint";
  }
  const auto has_host_port = [](const Value& container) {
    return any_item(container["ports"],
                    [](const Value& port) { return !port["hostPort"].is_null(); });
  };
  if (any_item(spec["containers"], has_host_port) ||
      any_item(spec["initContainers"], has_host_port))
    return "a host port";
  if (any_item(spec["volumes"], [](const Value& volume) {
        return !volume["persistentVolumeClaim"].is_null() || !volume["ephemeral"].is_null();
      })) {
    return "a persistent volume claim";
  }
  return spec["resourceClaims"].items().empty() ? "" : "a resource claim";
}

// Binding such pods one by one would start half a gang.
std::string foreign_gang(const Value& metadata) {
  for (const auto* key :
       {"scheduling.x-k8s.io/pod-group", "scheduling.k8s.io/group-name",
        "scheduling.volcano.sh/group-name", "kueue.x-k8s.io/pod-group-name", "pod-group-name"}) {
    if (!metadata["labels"][key].is_null() || !metadata["annotations"][key].is_null())
      return std::string("the gang marking ") + key + " and no wattle.dev/gang";
  }
  return "";
}

// A report that cannot be read is no report, and the job's interval then stands in for it.
std::optional<Time> read_last_checkpoint(const Labels& settings) {
  const auto stated = settings.find("last_checkpoint");
  try {
    if (stated != settings.end()) return parse_timestamp(stated->second);
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

std::vector<int> read_rank(const Value& metadata) {
  std::vector<int> rank;
  for (const auto* key :
       {"wattle.dev/rank", "jobset.sigs.k8s.io/job-global-index",
        "batch.kubernetes.io/job-completion-index", "apps.kubernetes.io/pod-index"}) {
    const Value& label = metadata["labels"][key];
    const std::string& index = (label.is_null() ? metadata["annotations"][key] : label).text();
    constexpr int kLargest = 999'999'999;
    if (all_digits(index) && index.size() <= 9) rank.push_back(parse_integer(index, 0, kLargest));
  }
  return rank;
}

}  // namespace

KubeNode read_node(const Value& object) {
  KubeNode node{.name = object["metadata"]["name"].text(),
                .allocatable = read_quantities(object["status"]["allocatable"])};
  for (const Value& label : object["metadata"]["labels"].items())
    node.labels[label.key()] = label.text();
  for (const Value& taint : object["spec"]["taints"].items()) {
    if (taint["effect"].text() == "PreferNoSchedule") continue;
    node.taints.push_back({taint["key"].text(), taint["value"].text(), taint["effect"].text()});
  }
  const bool unready = any_item(object["status"]["conditions"], [](const Value& condition) {
    return condition["type"].text() == "Ready" && condition["status"].text() != "True";
  });
  node.usable = !unready && object["spec"]["unschedulable"].text() != "true";
  return node;
}

KubePod read_pod(const Value& object) {
  const Value& metadata = object["metadata"];
  const Value& spec = object["spec"];
  const std::string& phase = object["status"]["phase"].text();
  KubePod pod{.uid = metadata["uid"].text(),
              .space = metadata["namespace"].text(),
              .name = metadata["name"].text(),
              .node = spec["nodeName"].text(),
              .requests = pod_requests(spec),
              .finished = phase == "Succeeded" || phase == "Failed",
              .succeeded = phase == "Succeeded",
              .deleting = !metadata["deletionTimestamp"].is_null(),
              .ours = spec["schedulerName"].text() == "wattle"};
  if (!pod.ours) return pod;

  pod.gated = !spec["schedulingGates"].items().empty();
  if (const Value& priority = spec["priority"]; !priority.is_null()) {
    pod.priority = parse_integer(priority.text(), std::numeric_limits<int>::min(),
                                 std::numeric_limits<int>::max());
  }
  pod.created = parse_timestamp(metadata["creationTimestamp"].text());
  pod.rank = read_rank(metadata);
  constexpr std::string_view kPrefix = "wattle.dev/";
  for (const auto* kind : {"labels", "annotations"}) {
    for (const Value& item : metadata[kind].items()) {
      if (item.key().starts_with(kPrefix))
        pod.settings[key_form(item.key().substr(kPrefix.size()))] = trim(item.text());
    }
  }
  pod.checkpointed = read_last_checkpoint(pod.settings);
  pod.rules = read_rules(spec);
  pod.unchecked = unchecked_constraint(spec);
  if (pod.unchecked.empty() && !pod.settings.contains("gang"))
    pod.unchecked = foreign_gang(metadata);
  pod.version.text = metadata["resourceVersion"].text();
  for (const Value& condition : object["status"]["conditions"].items()) {
    if (condition["type"].text() == "PodScheduled")
      pod.version.stated_reason = condition["message"].text();
  }
  return pod;
}

}  // namespace wattle
