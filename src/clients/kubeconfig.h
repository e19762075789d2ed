#pragma once

#include <string>

#include "io/http_client.h"

namespace wattle {

// The server and credentials of a kubeconfig's current context. Throws InputError.
HttpEndpoint read_kubeconfig(const std::string& path);

}  // namespace wattle
