#pragma once

#include "planner/capacity_plan.h"
#include "report/plan_report.h"

namespace wattle {

PlanReport report_of(const CapacityPlan& plan);

}  // namespace wattle
