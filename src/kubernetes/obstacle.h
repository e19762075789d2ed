#pragma once

#include <string>

namespace wattle {

// Why pods must wait before they can even join the queue. Empty if nothing holds them.
struct Obstacle {
  std::string code;  // in one word, for the pods' conditions
  std::string reason;
  bool operator==(const Obstacle&) const = default;
};

}  // namespace wattle
