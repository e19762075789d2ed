#pragma once

#include <charconv>
#include <cmath>

#include "base/text.h"
#include "model/readings.h"

namespace wattle {

// The number at the front of "629.45 W", times `scale`. Nothing for "N/A", NaN, or DCGM's marks for
// no value, which begin just under 2^31.
inline Figure figure_in(std::string_view text, double scale = 1, double blank_from = 2147483632) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc() ||
      !(std::abs(value) < blank_from))
    return std::nullopt;
  return value * scale;
}

constexpr double kNoBlank = 1e300;

// A bit mask or an index, if the figure is one.
inline std::optional<std::uint64_t> whole_number(Figure figure) {
  constexpr double kLargest = 1 << 30;
  if (!figure || *figure < 0 || *figure > kLargest) return std::nullopt;
  return static_cast<std::uint64_t>(*figure);
}

}  // namespace wattle
