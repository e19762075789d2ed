#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace wattle {

// Where in the user's input something is. `source` is a file or a flag; line 0 is all of it.
struct Location {
  std::string source;
  int line = 0;
};

// Bad input or usage. Reads "jobs.csv:41: cause; remedy", and ends the program with status 2.
class InputError : public std::runtime_error {
 public:
  InputError(const Location& where, const std::string& cause, const std::string& remedy);
  // For code that sees a value but not where it came from. A caller adds that with `at`.
  InputError(const std::string& cause, const std::string& remedy);

  // This error with a place, or the name of a field, in front. No change once it has a place.
  [[nodiscard]] InputError at(const Location& where) const;
  [[nodiscard]] InputError in(std::string_view field) const;

 private:
  enum class Place : bool { kUnknown, kKnown };
  InputError(Place place, const std::string& message);

  Place place_;
};

// A service or the operating system failed. Ends the program with status 1.
class ServiceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What a reader skipped or assumed, one sentence each.
using Warnings = std::vector<std::string>;

// Runs `read`, and gives any InputError that it throws a place.
template <class Read>
auto located(const Location& where, std::string_view field, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw error.in(field).at(where);
  }
}

[[noreturn]] void broken_invariant(const char* what);

// Aborts, in release builds too: a scheduler that has lost count must not keep deciding.
inline void ensure(bool holds, const char* what) {
  if (!holds) broken_invariant(what);
}

}  // namespace wattle
