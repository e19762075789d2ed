#pragma once

#include "base/units.h"

namespace wattle {

// Time since 1970 that never jumps: the system's at the first call, and steady from there.
inline Time wall_time() {
  using std::chrono::steady_clock;
  static const auto kOffset =
      std::chrono::system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
  return std::chrono::floor<Time>(steady_clock::now().time_since_epoch() + kOffset);
}

}  // namespace wattle
