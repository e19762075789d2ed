#pragma once

#include <optional>
#include <vector>

#include "io/file.h"
#include "model/curve_fit.h"

namespace wattle {

// A table with a row for each run of a job under one cap. Nothing if the file has no column of
// caps. Throws InputError.
std::optional<std::vector<Sweep>> read_power_sweeps(const TextFile& file);

}  // namespace wattle
