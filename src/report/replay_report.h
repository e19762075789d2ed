#pragma once

#include <span>
#include <string>

#include "io/value.h"
#include "report/accounts_report.h"

namespace wattle {

struct ReplayResult {
  std::string policy;
  int installed_gpus = 0;
  Summary summary;
  std::vector<Rejection> rejections;
  RunningCosts costs;
  std::vector<TeamEnergy> teams;
};

std::string replay_text(const ReplayResult& result);
Value replay_json(const ReplayResult& result);
Warnings rejection_warnings(const ReplayResult& result);

// One column for each policy.
std::string comparison_text(std::span<const ReplayResult> results);
Value comparison_json(std::span<const ReplayResult> results);

}  // namespace wattle
