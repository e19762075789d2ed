#pragma once

#include "cli/command.h"
#include "io/http_client.h"
#include "server/routes.h"

namespace wattle {

// Where a server listens, and who may ask it what.
std::vector<Option> listening_options();
// `usual` is what a config file says. Null if no address was chosen and the default one is taken.
std::unique_ptr<HttpServer> listen(const Arguments& arguments, Listening usual, Routes routes);

// How a command reaches a server.
std::vector<Option> server_options();
// Throws ServiceError unless the reply is a success.
Value ask_server(const Arguments& arguments, HttpRequest request);

}  // namespace wattle
