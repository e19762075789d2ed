#pragma once

#include <array>
#include <memory>

#include "io/value.h"
#include "replay/replay.h"

// What a report draws of a replay. None of it grows with the number of jobs.
namespace wattle {

// Means over equal steps of time, which double as the replay goes on.
class Timeline {
 public:
  void add(const ReplaySpan& span);
  [[nodiscard]] Value json() const;

 private:
  struct Step {
    double seconds = 0;
    std::array<double, 4> sums{};  // allocated and effective GPUs, watts and waiting jobs
    Watts peak = 0;
  };
  void halve();

  Duration step_ = std::chrono::seconds(1);
  std::vector<Step> steps_;
};

// The wait at each percentile of the completed jobs.
Value wait_percentiles_json(const Trace& trace, const Outcome& outcome);

// Replays the first jobs of the trace again, with their arrivals closer together or further apart.
// Empty if they all arrive at once.
Value load_curve_json(const std::shared_ptr<const Cluster>& cluster, const Trace& trace,
                      const Policy& policy, const ReplayOptions& options);

}  // namespace wattle
