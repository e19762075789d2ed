#pragma once

#include "cli/command.h"
#include "live/demo_driver.h"

namespace wattle {

std::vector<Option> demo_options();
// On the core's wiring or, without any, on a made-up cluster. Throws InputError.
DemoSetup make_demo(const Arguments& arguments, const Core& core);

}  // namespace wattle
