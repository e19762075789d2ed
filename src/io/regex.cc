#include "io/regex.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/text.h"

namespace wattle {

Regex::Regex(const std::string& pattern) : regex_(std::make_shared<RE2>(pattern, RE2::Quiet)) {
  if (!regex_->ok())
    throw InputError(quote(pattern) + " is not a regular expression: " + regex_->error(),
                     "correct it");
}

std::optional<std::string> Regex::extract(const std::string& text, std::string format) const {
  static const RE2 kGroup(R"(\$(?:\{(\d)\}|(\d)))");
  RE2::GlobalReplace(&format, kGroup, R"(\\\1\2)");
  std::string result;
  return RE2::Extract(text, *regex_, format, &result) ? std::optional(result) : std::nullopt;
}

}  // namespace wattle
