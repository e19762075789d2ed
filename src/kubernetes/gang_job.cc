#include "kubernetes/gang_job.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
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
  if (setting(*pods.front(), "gang").empty()) return 1;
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

JobDraft read_draft(const KubePod& pod, NodeDirectory& nodes) {
  if (!pod.unchecked.empty()) {
    throw Obstacle{"UnsupportedConstraint", fmt::format("{} has {}, which Wattle cannot check",
                                                        pod.full_name(), pod.unchecked)};
  }
  if (const std::string resource = nodes.lacking(pod.requests); !resource.empty()) {
    throw Obstacle{"Unschedulable",
                   fmt::format("no node offers the {} {} that {} asks for",
                               pod.requests.at(resource), resource, pod.full_name())};
  }
  JobDraft draft{.job = {.user = pod.space, .priority = pod.priority},
                 .role = {.resources = nodes.resources_of(pod.requests),
                          .may_share_nodes = true,
                          .eligible = nodes.allowed_by(pod.rules)}};
  for (const auto& [key, text] : pod.settings) {
    const JobField* field = find_job_field(key);
    if (field == nullptr || field->kind == JobField::kSize || text.empty()) continue;
    located({pod.full_name()}, "wattle.dev/" + key, [&] { field->read(draft, text); });
  }
  return draft;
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
    Role role = read_draft(*pod, nodes).role;
    if (wanted < size) role.segment = 1;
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
    result.uids.insert(result.uids.end(), uids[i].begin(), uids[i].end());
  }

  JobDraft draft = read_draft(*pods.pending.front(), nodes);
  if (!pods.placed.empty()) {
    // The degrees describe the whole gang, and these pods are only a part of it.
    draft.demand.training = {};
    draft.data_parallel = 0;
    draft.demand.anchors = pods.placed_on;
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
