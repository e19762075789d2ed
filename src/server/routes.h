#pragma once

#include "io/http_server.h"
#include "live/kube_loop.h"

namespace wattle {

constexpr const char* kDefaultAddress = "127.0.0.1:9280";

constexpr int kMostJobsListed = 500;

// Answers /, /healthz, /metrics and /v1/queue by asking the loop, which must outlive the handler.
HttpServer::Handler routes(KubeLoop& loop);

}  // namespace wattle
