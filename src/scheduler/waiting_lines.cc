#include "scheduler/waiting_lines.h"

namespace wattle {

void WaitingLines::add(const JobRecord& record, const Claim& claim) {
  const auto [entry, added] = lines_.try_emplace(key_of(record));
  Line& line = entry->second;
  if (added) order_.push_back(&line);
  line.request = record.request;
  line.owner = record.owner;
  line.gpus = record.needed_gpus();
  line.jobs.emplace(record.rank, claim);
  line.by_due.emplace(record.due, record.rank);
  line.estimates.insert(claim.estimate);
  line.limits.insert(claim.limit);
  line.preemptible += claim.preemptible ? 1 : 0;
  line.tried_in = -1;
  if (line.first() == record.rank.id) line.next_plan = line.next_room_search = {};
  ++jobs_;
}

void WaitingLines::remove(const JobRecord& record) {
  Line& line = line_of(record);
  const Claim claim = line.jobs.extract(record.rank).mapped();
  line.by_due.erase({record.due, record.rank});
  line.estimates.erase(line.estimates.find(claim.estimate));
  line.limits.erase(line.limits.find(claim.limit));
  line.preemptible -= claim.preemptible ? 1 : 0;
  has_empty_ = has_empty_ || line.jobs.empty();
  --jobs_;
}

void WaitingLines::sweep() {
  if (!std::exchange(has_empty_, false)) return;
  std::erase_if(order_, [&](const Line* line) {
    return line->jobs.empty() && lines_.erase({line->owner, line->request->demand}) > 0;
  });
}

}  // namespace wattle
