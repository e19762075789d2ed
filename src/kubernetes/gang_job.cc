#include "kubernetes/gang_job.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "cluster/topology.h"
#include "workload/job_fields.h"

namespace wattle {
namespace {

// Thrown for pods that must wait before they can even join the queue.
struct Obstacle {
  std::string code;
  std::string reason;
};

bool in_rank_order(const KubePod* a, const KubePod* b) {
  return a->rank != b->rank ? a->rank < b->rank : natural_less(a->name, b->name);
}

std::string setting(const KubePod& pod, std::string_view key) {
  const auto found = pod.settings.find(key);
  return found == pod.settings.end() ? "" : found->second;
}

int stated_size(const std::vector<const KubePod*>& pods) {
  if (setting(*pods.front(), "gang").empty()) {
    if (setting(*pods.front(), "gang_size").empty()) return 1;
    throw InputError("the pod has a gang size but no gang", "add the annotation wattle.dev/gang");
  }
  int size = 0;
  for (const KubePod* pod : pods) {
    const std::string text = setting(*pod, "gang_size");
    if (text.empty()) continue;
    const int stated = located({pod->full_name()}, "wattle.dev/gang-size",
                               [&] { return parse_integer(text, 1, limits::kGpusPerJob); });
    if (size != 0 && stated != size) {
      throw InputError(fmt::format("the gang's pods give its size as both {} and {}", size, stated),
                       "make them agree");
    }
    size = stated;
  }
  if (size == 0)
    throw InputError("no pod of the gang gives its size",
                     "add the annotation wattle.dev/gang-size");
  return size;
}

bool is_for_role(std::string_view key) {
  return key == "gpu_type" || key == "gpu_memory" || key == "segment" || key == "segment_level" ||
         key == "spread";
}

// Null for a setting that is read elsewhere. Throws InputError for an unknown one.
const JobField* field_of(const KubePod& pod, const std::string& key) {
  std::vector<std::string> names{"gang", "gang_size", "rank", "last_checkpoint"};
  if (std::ranges::count(names, key) > 0) return nullptr;
  if (const JobField* field = find_job_field(key))
    return field->kind == JobField::kSize ? nullptr : field;
  for (const JobField& field : job_fields()) names.emplace_back(field.name);
  throw InputError({pod.full_name()}, "unknown annotation " + quote("wattle.dev/" + key),
                   suggest(key, names));
}

// Reads a pod's settings for its role, or else those for its whole gang that are not yet `seen`.
void read_settings(const KubePod& pod, bool for_role, JobDraft& draft, Labels& seen) {
  for (const auto& [key, text] : pod.settings) {
    const JobField* field = field_of(pod, key);
    if (field == nullptr || text.empty() || is_for_role(key) != for_role) continue;
    if (const std::string& first = seen.try_emplace(key, text).first->second; first != text) {
      throw InputError(fmt::format("the gang's pods give wattle.dev/{} as both {} and {}", key,
                                   quote(first), quote(text)),
                       "make them agree");
    }
    located({pod.full_name()}, "wattle.dev/" + key, [&] { field->read(draft, text); });
  }
}

Role read_role(const KubePod& pod, NodeDirectory& nodes) {
  if (!pod.unchecked.empty()) {
    throw Obstacle{"UnsupportedConstraint", fmt::format("{} has {}, which Wattle cannot check",
                                                        pod.full_name(), pod.unchecked)};
  }
  if (const std::string resource = nodes.lacking(pod.requests); !resource.empty()) {
    throw Obstacle{"Unschedulable",
                   fmt::format("no node offers the {} {} that {} asks for",
                               pod.requests.at(resource), resource, pod.full_name())};
  }
  JobDraft draft{.role = {.resources = nodes.resources_of(pod.requests),
                          .may_share_nodes = true,
                          .eligible = nodes.allowed_by(pod.rules)}};
  Labels seen;
  read_settings(pod, true, draft, seen);
  return draft.role;
}

// A role that spreads must keep out of the domains that its placed pods are in.
void keep_apart(Role& role, const GangPods& pods, const Cluster& cluster) {
  if (!role.spread) return;
  const Topology topology(cluster);
  const auto& domain_of = topology.at(*role.spread).domain_of;
  std::set<int> taken;
  for (std::size_t i = 0; i < pods.placed.size(); ++i) {
    if (pods.placed[i]->settings.contains("spread")) taken.insert(domain_of[pods.placed_on[i]]);
  }
  NodeSet apart;
  for (const NodeId node : cluster.nodes.ids()) {
    apart.set(node, !taken.contains(domain_of[node]) &&
                        (!role.eligible || role.eligible->contains(node)));
  }
  role.eligible = std::make_shared<const NodeSet>(std::move(apart));
}

// The first anchor sets the GPU model and the driver, so a launcher is none.
std::vector<NodeId> anchors_of(const GangPods& pods, NodeDirectory& nodes) {
  std::vector<NodeId> anchors;
  for (std::size_t i = 0; i < pods.placed.size(); ++i) {
    if (nodes.resources_of(pods.placed[i]->requests).gpus > 0) anchors.push_back(pods.placed_on[i]);
  }
  std::ranges::sort(anchors);
  return anchors;
}

GangJob make_job(GangPods& pods, NodeDirectory& nodes) {
  std::vector<const KubePod*> all = pods.pending;
  all.insert(all.end(), pods.placed.begin(), pods.placed.end());
  const int size = stated_size(all);
  // Pods that succeeded count only while their run lasts, or a rerun would start pod by pod.
  const int present = pods.placed.empty() ? 0 : count_of(pods.placed) + pods.succeeded;
  const int wanted = std::max(size - present, 1);
  if (count_of(pods.pending) < wanted) {
    throw Obstacle{"WaitingForGang", fmt::format("the gang has {} of its {} pods",
                                                 present + count_of(pods.pending), size)};
  }
  std::ranges::sort(pods.pending, in_rank_order);
  pods.pending.resize(wanted);

  std::vector<Role> roles;
  std::vector<std::vector<std::string>> uids;
  for (const KubePod* pod : pods.pending) {
    Role role = read_role(*pod, nodes);
    if (wanted < size && std::exchange(role.segment, 1) > 1) role.spread.reset();
    const auto index = std::ranges::find(roles, role) - roles.begin();
    if (index == std::ssize(roles)) {
      roles.push_back(std::move(role));
      uids.emplace_back();
    }
    uids[index].push_back(pod->uid);
  }
  GangJob result{.submitted = (*std::ranges::min_element(all, {}, &KubePod::created))->created};
  for (std::size_t i = 0; i < roles.size(); ++i) {
    roles[i].members = count_of(uids[i]);
    if (!pods.placed.empty()) keep_apart(roles[i], pods, nodes.cluster());
    result.uids.insert(result.uids.end(), uids[i].begin(), uids[i].end());
  }

  JobDraft draft{
      .job = {.user = all.front()->space,
              .priority = (*std::ranges::max_element(all, {}, &KubePod::priority))->priority}};
  Labels seen;
  for (const KubePod* pod : all) read_settings(*pod, false, draft, seen);
  if (!pods.placed.empty()) {
    // The degrees describe the whole gang, and these pods are only a part of it.
    draft.demand.training = {};
    draft.data_parallel = 0;
    draft.demand.anchors = anchors_of(pods, nodes);
  }
  result.job = draft.job;
  result.job.name = gang_key(*pods.pending.front());
  result.job.demand = std::make_shared<const Demand>(finish_demand(draft, std::move(roles)));
  return result;
}

}  // namespace

std::string gang_key(const KubePod& pod) {
  const std::string gang = setting(pod, "gang");
  return gang.empty() ? "pod:" + pod.full_name() : pod.space + "/" + gang;
}

GangJob make_gang_job(GangPods pods, NodeDirectory& nodes) {
  try {
    return make_job(pods, nodes);
  } catch (const Obstacle& obstacle) {
    return {obstacle.reason, obstacle.code};
  } catch (const InputError& error) {
    return {error.what(), "InvalidAnnotation"};
  }
}

}  // namespace wattle
