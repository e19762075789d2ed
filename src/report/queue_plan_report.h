#pragma once

#include "planner/queue_plan.h"
#include "report/plan_report.h"

namespace wattle {

PlanReport report_of(const QueuePlan& plan);

}  // namespace wattle
