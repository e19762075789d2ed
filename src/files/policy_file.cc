#include "files/policy_file.h"

#include "base/error.h"
#include "base/text.h"

namespace wattle {

Policy load_policy(const std::string& name) {
  if (const auto preset = find_preset(name)) return *preset;
  throw InputError("unknown policy " + quote(name), suggest(name, preset_names()));
}

}  // namespace wattle
