#pragma once

#include "planner/buy_plan.h"
#include "report/plan_report.h"

namespace wattle {

PlanReport report_of(const BuyPlan& plan);

}  // namespace wattle
