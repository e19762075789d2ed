#include "io/pattern.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/hostlist.h"
#include "base/text.h"

namespace wattle {

NamePatterns::NamePatterns(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    for (const std::string& name : expand_hostlist(lower(text))) {
      (name.find_first_of("*?") == std::string::npos ? names_ : globs_).push_back(name);
    }
  }
  std::ranges::sort(names_);
}

bool NamePatterns::matches(const std::string& name) const {
  const std::string subject = lower(name);
  return std::ranges::binary_search(names_, subject) ||
         std::ranges::any_of(globs_, [&](const std::string& glob) {
           return fnmatch(glob.c_str(), subject.c_str(), 0) == 0;
         });
}

}  // namespace wattle
