#pragma once

#include <string>

#include "io/http_client.h"
#include "kubernetes/objects.h"

namespace wattle {

// Each names the pod's uid, so it cannot touch a later pod of the same name.
HttpRequest bind_request(const KubePod& pod, const std::string& node);
// Sets PodScheduled to False, which kubectl describe and autoscalers read.
HttpRequest waiting_request(const KubePod& pod, const std::string& code, const std::string& reason);

}  // namespace wattle
