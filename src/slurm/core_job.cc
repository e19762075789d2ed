#include "slurm/core_job.h"

#include "base/text.h"
#include "workload/job_fields.h"

namespace wattle {

Job core_job(const SlurmJob& job, const SlurmNodes& nodes) {
  JobDraft draft{
      .job = {.name = job.id, .user = job.user, .team = job.account, .time_limit = job.time_limit},
      .role = {.members = job.nodes,
               .resources = job.per_node,
               .eligible = nodes.partition(job.partition)}};
  if (!job.gpu_model.empty()) draft.role.gpu_types = {job.gpu_model};
  for (const NodeId node : nodes.cluster().nodes.ids()) {
    if (!job.is_exclusive || job.has_nodes()) break;
    if (!draft.role.eligible->contains(node)) continue;
    const MilliCpus cpus = nodes.cluster().type_of(node).cpus;
    MilliCpus& asked = draft.role.resources.cpus;
    if (cpus >= job.per_node.cpus)
      asked = asked == job.per_node.cpus ? cpus : std::min(asked, cpus);
  }
  // Whose job it is and how large are Slurm's to say, and a comment cannot raise its priority.
  const std::string settings = job.settings();
  for (const std::string_view setting : words(settings)) {
    const auto sides = split(setting, "=");
    const JobField* field = sides.size() == 2 ? find_job_field(sides[0]) : nullptr;
    if (field == nullptr || (field->kind != JobField::kPlacement && field->name != "checkpoint" &&
                             field->name != "priority"))
      throw InputError(quote(setting) + " in its comment is no setting", "write it like tp=8");
    field->read(draft, sides[1]);
  }
  draft.job.priority = std::min(draft.job.priority, 0);
  if (!job.can_requeue) draft.job.checkpoint.reset();
  draft.job.demand = std::make_shared<const Demand>(finish_demand(draft, {draft.role}));
  return draft.job;
}

}  // namespace wattle
