#pragma once

#include <string>
#include <string_view>

namespace wattle {

std::string sha256_hex(std::string_view text);
// FNV-1a of 64 bits, without leading zeros, as Topograph writes it.
std::string fnv_hex(std::string_view text);
// Takes the same time wherever they differ.
bool same_secret(std::string_view a, std::string_view b);

}  // namespace wattle
