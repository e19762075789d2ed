#pragma once

#include <string>

#include "scheduler/policy.h"

namespace wattle {

// The preset of that name. Throws InputError.
Policy load_policy(const std::string& name);

}  // namespace wattle
