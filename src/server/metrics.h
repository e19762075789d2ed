#pragma once

#include <string>

#include "live/driver.h"

namespace wattle {

// Those of the scheduler and of every service, in Prometheus's text format.
std::string metrics_text(const Core& core, const Status& status);

}  // namespace wattle
