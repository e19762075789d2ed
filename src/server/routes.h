#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/http_server.h"
#include "io/value.h"
#include "live/loop.h"

namespace wattle {

constexpr const char* kDefaultAddress = "127.0.0.1:9280";
constexpr Duration kPatienceWithTheLoop = std::chrono::seconds(5);

enum class Access : std::uint8_t {
  kAnyone,  // also for a route that checks a secret of its own
  kReader,
  kOperator,
};

struct Route {
  std::string method;
  std::string path;
  Access access;
  // Runs on the connection's thread. An InputError is a 400, and a ServiceError a 502.
  HttpServer::Handler answer;
};
using Routes = std::vector<Route>;

// An empty token is not asked for. The operator's also reads.
struct Tokens {
  std::string of_operator;
  std::string of_reader;
  bool reading_is_open = true;
};

// Turns what `answer` throws into a page, as for a route.
Page guarded_answer(const Call& call, const HttpServer::Handler& answer);

// It adds /v1/routes, which lists them.
HttpServer::Handler dispatch(Routes routes, Tokens tokens);

// A handler that has the loop run `answer`, where it may use the core and the driver.
HttpServer::Handler on_loop(Loop& loop, HttpServer::Handler answer);

Page json_page(const Value& document);
Page busy_loop_page();
// For what cannot be answered until the driver knows the cluster.
Page not_current_page();
// Throws InputError, with `remedy`, unless the body is one JSON object.
Value json_body(const Call& call, const std::string& remedy);
bool wants_html(const Call& call);
// Whether the call has "Authorization: Bearer TOKEN". Never for an empty token.
bool bears(const Call& call, const std::string& token);

}  // namespace wattle
