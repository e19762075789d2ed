#pragma once

#include "live/power_service.h"
#include "replay/power_grid.h"

namespace wattle {

// Sends each simulated node's report, and gives `grid` the caps and limits that come back.
// `sequence` must rise from call to call.
void play_agents(Core& core, PowerService& power, PowerGrid& grid, std::int64_t sequence);

}  // namespace wattle
