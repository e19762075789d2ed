#pragma once

#include "live/power_service.h"
#include "server/routes.h"

namespace wattle {

// /v1/power, its limits, and the agents' route. `loop` and `power` must outlive them.
Routes power_routes(Loop& loop, PowerService& power, const std::string& agent_token);

}  // namespace wattle
