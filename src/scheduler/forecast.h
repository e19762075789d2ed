#pragma once

#include <optional>

#include "scheduler/state.h"

namespace wattle {

struct Opening {
  Time time{};
  Placement placement;
};

// When and where a request first fits, if running jobs end as predicted and no others start.
// Nothing if it does not fit even then. Changes nothing.
std::optional<Opening> first_opening(State& state, const Request& request, Marks barred);
// Likewise, if it may take the GPUs that queues keep free.
std::optional<Opening> first_opening_with_headroom(State& state, const Request& request,
                                                   Marks barred);

// The best placement once the jobs expected to end by `horizon` have, and when its own nodes are
// free.
std::optional<Opening> best_opening_by(State& state, const Request& request, Marks barred,
                                       Time horizon);

}  // namespace wattle
