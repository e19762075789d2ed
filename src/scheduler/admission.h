#pragma once

#include "scheduler/state.h"

namespace wattle {

// Routes a new job, predicts its run time, fixes its rank, and puts it in line.
void admit(State& state, JobSubmitted event);

}  // namespace wattle
