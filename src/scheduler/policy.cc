#include "scheduler/policy.h"

#include "base/text.h"

namespace wattle {
namespace {

std::vector<Policy> presets() {
  return {
      {},
      {.name = "fifo",
       .placement = PlacementRule::kFirstFit,
       .priorities = false,
       .strict_order = true},
      {.name = "first-fit", .placement = PlacementRule::kFirstFit},
      {.name = "spread", .placement = PlacementRule::kSpread},
      {.name = "fewest-switches", .placement = PlacementRule::kFewestSwitches},
  };
}

}  // namespace

std::optional<Policy> find_preset(std::string_view name) {
  for (const Policy& preset : presets()) {
    if (key_form(preset.name) == key_form(name)) return preset;
  }
  return std::nullopt;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const Policy& preset : presets()) names.push_back(preset.name);
  return names;
}

}  // namespace wattle
