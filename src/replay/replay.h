#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "replay/outcome.h"
#include "scheduler/policy.h"

namespace wattle {

// One stretch of a job on one set of nodes.
struct RunRecord {
  enum Ending : std::uint8_t { kCompleted, kPreempted, kResized, kFailed };
  const Job& job;
  const Allocation& allocation;
  Time start;
  Time end;
  Ending ending;
};

struct ReplayOptions {
  bool slowdown = true;
  // The scheduler believes the network this much better than it is (negative: worse).
  double model_error = 0;
  std::function<void(const RunRecord&)> on_run;
  std::function<void(double)> on_progress;  // with the share of jobs that are done
};

// Runs a trace through the scheduler on a simulated cluster, jumping from event to event.
Outcome replay(const std::shared_ptr<const Cluster>& cluster, const Trace& trace,
               const Policy& policy, const ReplayOptions& options = {});

}  // namespace wattle
