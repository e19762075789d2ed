#pragma once

#include "live/driver.h"
#include "live/observatory.h"

// The documents of the API that describe the whole cluster. web/openapi.yaml has their fields.
namespace wattle {

Value status_view(const Core& core, const Status& status);
// The above, with the headline figures and their history.
Value overview_view(const Core& core, const Status& status, const Observatory& observatory);
// Where each node is. It changes only with the cluster.
Value layout_view(const Core& core, const Observatory& observatory);
// How each node is, in the layout's order.
Value nodes_view(const Core& core, const Observatory& observatory);
Value feeds_view(const Core& core, const Observatory& observatory);
Value findings_view(const Core& core, const Observatory& observatory);

}  // namespace wattle
