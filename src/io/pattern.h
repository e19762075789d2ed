#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wattle {

// Names that a user picks out with shell patterns (gpu-*) or host lists (gpu-[01-16]).
class NamePatterns {
 public:
  NamePatterns() = default;
  // Each text may hold several, split by commas. Throws InputError.
  explicit NamePatterns(const std::vector<std::string>& texts);

  [[nodiscard]] bool empty() const { return names_.empty() && globs_.empty(); }
  [[nodiscard]] bool matches(const std::string& name) const;

 private:
  std::vector<std::string> names_;  // sorted
  std::vector<std::string> globs_;
};

}  // namespace wattle
