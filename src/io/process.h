#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/units.h"

namespace wattle {

// Variables to set beside this program's own.
using Environment = std::map<std::string, std::string>;

// Runs a program from PATH, with no shell, and returns its standard output. Throws ServiceError,
// with what it said on standard error, if it is missing, fails or is still running at the time-out.
std::string run_program(const std::vector<std::string>& words, const Environment& environment = {},
                        Duration timeout = std::chrono::minutes(5));

// Empty if it is not set.
std::string environment_variable(const char* name);
std::string host_name();

}  // namespace wattle
