#pragma once

#include <string>

#include "io/value.h"

namespace wattle {

// One page that needs no other file. web/report.js draws `data`, by its `kind`: "replay", "plan"
// or "routing".
std::string html_report(const std::string& kind, Value data);

}  // namespace wattle
