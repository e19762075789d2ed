#include "base/error.h"

#include <fmt/core.h>

#include <cstdlib>

namespace wattle {
namespace {

std::string prefix(const Location& where) {
  if (where.line == 0) return where.source + ": ";
  return fmt::format("{}:{}: ", where.source, where.line);
}

}  // namespace

InputError::InputError(Place place, const std::string& message)
    : std::runtime_error(message), place_(place) {}

InputError::InputError(const Location& where, const std::string& cause, const std::string& remedy)
    : InputError(Place::kKnown, prefix(where) + cause + "; " + remedy) {}

InputError::InputError(const std::string& cause, const std::string& remedy)
    : InputError(Place::kUnknown, cause + "; " + remedy) {}

InputError InputError::at(const Location& where) const {
  return place_ == Place::kKnown ? *this : InputError(Place::kKnown, prefix(where) + what());
}

InputError InputError::in(std::string_view field) const {
  return place_ == Place::kKnown || field.empty()
             ? *this
             : InputError(Place::kUnknown, fmt::format("{}: {}", field, what()));
}

void broken_invariant(const char* what) {
  fmt::print(stderr, "wattle: internal error, expected that {}\n", what);
  std::abort();
}

}  // namespace wattle
