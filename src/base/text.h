#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wattle {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool all_digits(std::string_view text);
bool contains(std::string_view text, std::string_view part);

// Without white space, no-break spaces included, at either end.
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// The trimmed, non-empty pieces between any of `separators`.
std::vector<std::string_view> words(std::string_view text, std::string_view separators = " \t");
// Every piece between two `separator`s, empty ones too.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
std::string join(std::span<const std::string> pieces, std::string_view separator = ", ");

// One spelling for "GPU Type", "gpu-type" and "gpu_type".
std::string key_form(std::string_view name);

// Orders runs of digits by value, so that n2 comes before n10.
bool natural_less(std::string_view a, std::string_view b);
struct NaturalOrder {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const { return natural_less(a, b); }
};

// The user's text for a message: in quotes, shortened, and without control characters.
std::string quote(std::string_view text);
// "1 node", "1,200 nodes".
std::string counted(std::int64_t count, std::string_view noun);
std::string with_commas(std::int64_t count);
// The first few of `items`, then how many more there are.
std::string some_of(std::span<const std::string> items);
// A remedy for an unknown name: the nearest of `choices` if one is near, otherwise all of them.
std::string suggest(std::string_view unknown, std::span<const std::string> choices);
// For input that may have keys of its own. Throws InputError if one of `given` is close to one of
// `known` that is not given.
void refuse_misspelt(std::span<const std::string> given, std::span<const std::string> known);
// Throws InputError if it is longer than limits::kNameLength.
void check_name(std::string_view name);

}  // namespace wattle
