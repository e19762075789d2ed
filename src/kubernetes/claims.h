#pragma once

#include <map>
#include <string>

#include "kubernetes/objects.h"
#include "kubernetes/related.h"

namespace wattle {

// The pod's requests, with the GPUs of its resource claims.
Quantities requests_with_claims(const KubePod& pod, const Related& related);
// The GPUs that resource slices offer, by node.
std::map<std::string, std::int64_t> gpus_in_slices(const Related& related);

// The pod's rules, with those of its volumes. Throws Obstacle if a claim is not ready, or if the
// pod has a constraint that only kube-scheduler can check and it is not going there.
NodeRules rules_with_volumes(const KubePod& pod, const Related& related);

}  // namespace wattle
