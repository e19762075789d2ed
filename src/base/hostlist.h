#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wattle {

// The names in a Slurm host list such as "r[1-2]n[01-04,07],login", in the order written.
// Throws InputError for bad syntax, or for more than limits::kNodes names.
std::vector<std::string> expand_hostlist(std::string_view list);

// Expands the host lists of one file, and throws InputError once they pass limits::kListedNames.
class HostLists {
 public:
  std::vector<std::string> expand(std::string_view list);

 private:
  std::size_t spent_ = 0;
};

// A host list that expands to exactly `names`, in that order.
std::string compress_hostlist(std::span<const std::string> names);

}  // namespace wattle
