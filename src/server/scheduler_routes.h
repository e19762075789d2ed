#pragma once

#include "server/routes.h"

namespace wattle {

constexpr int kMostJobsListed = 500;

// /, /healthz, /metrics, and the queue, status, pause and admission routes. `loop` must outlive
// them.
Routes scheduler_routes(Loop& loop);

}  // namespace wattle
