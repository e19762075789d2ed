#pragma once

#include <vector>

#include "placement/power_ledger.h"
#include "placement/request.h"

namespace wattle {

// Sets of nodes to confine a search to, from the few where the job would cost least speed, to all
// that have the watts for it. Its members may take any nodes of one set without overloading a feed.
// With `only_widest`, just the last.
std::vector<SharedNodeSet> cool_nodes(const Ledger& ledger, const PowerLedger& power,
                                      const Demand& demand, const Variant& variant, Marks barred,
                                      bool only_widest);

}  // namespace wattle
