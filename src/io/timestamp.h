#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace wattle {

// How to read 03/04/2026.
enum class DateOrder : std::uint8_t { kUnknown, kDayFirst, kMonthFirst };

// The order that a date such as 25/12/2026 proves; unknown for any other text.
DateOrder date_order_shown_by(std::string_view text);

// Whether `text` is written as a date, and not as a number or a duration.
bool looks_like_date(std::string_view text);

// Whether these seconds could be a spreadsheet's days from 1900, to the years 2009 to 2064.
inline bool could_be_day_number(Time time) {
  return time > std::chrono::seconds(40'000) && time < std::chrono::seconds(60'000);
}

// Of a date and time.
bool has_zone(std::string_view text);

// Time since 1970, from a date in ISO, numeric or English form with an optional time and zone.
// UTC if it has no zone. Throws InputError, also if it needs the order and that is unknown.
Time parse_timestamp(std::string_view text, DateOrder order = DateOrder::kUnknown);

// In UTC, with the six decimals that Kubernetes wants: 2026-01-31T09:05:00.000000Z.
std::string format_timestamp(Time since_1970);

}  // namespace wattle
