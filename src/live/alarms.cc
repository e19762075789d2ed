#include "live/alarms.h"

#include <fmt/core.h>

#include <utility>

#include "io/console.h"

namespace wattle {

void Alarms::set(const std::string& name, const std::string& cause) {
  if (std::exchange(causes_[name], cause) == cause) return;
  log_line(cause.empty() ? fmt::format("alarm {} is over", name)
                         : fmt::format("alarm {}: {}", name, cause));
}

}  // namespace wattle
