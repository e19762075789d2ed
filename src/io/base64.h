#pragma once

#include <string>
#include <string_view>

namespace wattle {

// Throws InputError without a place.
std::string decode_base64(std::string_view text);

std::string encode_base64(std::string_view bytes);

}  // namespace wattle
