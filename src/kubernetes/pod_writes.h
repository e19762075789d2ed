#pragma once

#include <string>

#include "io/http_client.h"
#include "kubernetes/objects.h"

namespace wattle {

// Each names the pod's uid, so it cannot touch a later pod of the same name.
HttpRequest bind_request(const KubePod& pod, const std::string& node);
// Keeps the pod's own grace period, and is refused while a disruption budget forbids it.
HttpRequest eviction_request(const KubePod& pod);
// Sets PodScheduled to False, which kubectl describe and autoscalers read.
HttpRequest waiting_request(const KubePod& pod, const std::string& code, const std::string& reason);

}  // namespace wattle
