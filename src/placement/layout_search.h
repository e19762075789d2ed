#pragma once

#include "placement/node_picker.h"
#include "placement/request.h"
#include "placement/vacancy.h"

namespace wattle {

struct LayoutQuestion {
  const Request& request;
  const Variant& variant;
  const Part& part;  // of that variant, with all its GPUs
  Marks barred;
  Bounds bounds;
  std::optional<Level> required;  // what `bounds.widest` stands for
};

// Starts from the nodes in the fewest domains, and returns the fastest nodes and rank order that it
// finds. It tries layouts that keep each kind of group inside a domain, and for a small gang then
// refines them. Stops as soon as one has speed 1.
Nodes fastest_layout(Vacancy& vacancy, const LayoutQuestion& question, Nodes fewest);

}  // namespace wattle
