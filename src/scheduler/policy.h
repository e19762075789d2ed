#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "placement/placement.h"

namespace wattle {

// All that a site can choose about scheduling. Presets are values of it.
struct Policy {
  std::string name = "wattle";
  PlacementRule placement = PlacementRule::kFastest;
  bool priorities = true;
  // Whether the first waiting job that does not fit holds up all behind it.
  bool strict_order = false;
  // Without a queue, a job that does not fit on arrival is turned away.
  bool queueing = true;
};

std::optional<Policy> find_preset(std::string_view name);
std::vector<std::string> preset_names();

}  // namespace wattle
