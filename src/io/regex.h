#pragma once

#include <memory>
#include <optional>
#include <string>

namespace re2 {
class RE2;
}

namespace wattle {

// In Go's syntax, and matched in linear time.
class Regex {
 public:
  // Throws InputError.
  explicit Regex(const std::string& pattern);

  // `format` with ${1} or $1 replaced by the groups of the first match; nothing if there is none.
  [[nodiscard]] std::optional<std::string> extract(const std::string& text,
                                                   std::string format) const;

 private:
  std::shared_ptr<const re2::RE2> regex_;
};

}  // namespace wattle
