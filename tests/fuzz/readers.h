#pragma once

#include <functional>
#include <map>
#include <string>

#include "io/file.h"

namespace wattle::fuzz {

// It may throw InputError or ServiceError. Any other way to fail is a fault.
using Reader = std::function<void(const TextFile&)>;

// By the name of its folders under seeds/ and findings/. None touches a network or runs a program.
const std::map<std::string, Reader>& readers();

// Why the reader refuses the input; empty if it takes it.
std::string refusal_of(const Reader& reader, std::string input);

}  // namespace wattle::fuzz
