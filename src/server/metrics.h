#pragma once

#include <string>

#include "live/status.h"

namespace wattle {

// In Prometheus's text format.
std::string metrics_text(const Status& status);

}  // namespace wattle
