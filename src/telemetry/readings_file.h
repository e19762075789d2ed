#pragma once

#include <vector>

#include "io/value.h"
#include "model/readings.h"

namespace wattle {

// Saved output of any source of telemetry. Throws InputError.
std::vector<NodeReading> read_readings(const TextFile& file);

// With only the figures that it has.
Value reading_json(const NodeReading& reading);
NodeReading reading_from_json(const Value& json);

}  // namespace wattle
