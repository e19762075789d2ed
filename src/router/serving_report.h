#pragma once

#include <string>

#include "io/value.h"
#include "routing/serving_replay.h"

namespace wattle::routing {

std::string serving_text(const ServingReplay& replay);
Value serving_json(const ServingReplay& replay);

}  // namespace wattle::routing
