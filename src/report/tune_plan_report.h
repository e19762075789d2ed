#pragma once

#include "planner/tune_plan.h"
#include "report/plan_report.h"

namespace wattle {

PlanReport report_of(const TunePlan& plan);

}  // namespace wattle
