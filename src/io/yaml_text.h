#pragma once

#include <string>

#include "io/file.h"

namespace wattle {

// The file's text as yaml-cpp needs it, with the same lines. Throws InputError if it is plainly
// past the limits: the library holds all that is between two brackets before it reports any of it.
std::string text_for_yaml_parser(const TextFile& file);

// What to do about the library's complaint at that line.
std::string yaml_remedy(const TextFile& file, int line);

}  // namespace wattle
