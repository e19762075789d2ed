#include "server/routes.h"

#include <future>

#include "base/text.h"
#include "io/base64.h"
#include "io/digest.h"

namespace wattle {
namespace {

constexpr const char* kBrowserLogin =
    R"(Basic realm="Wattle: any name, and the token as password")";

bool is_from_browser(const Call& call) {
  return wants_html(call) || call.header("user-agent").starts_with("Mozilla/");
}

Page refusal(int status, const std::string& cause) {
  return {.status = status, .body = cause + "\n"};
}

// A page on another site can make a browser send requests to loopback.
bool is_from_other_site(const Call& call) {
  const std::string origin = call.header("origin");
  return !origin.empty() && !origin.ends_with("://" + call.header("host"));
}

// A browser cannot be told to send a bearer token, so it may give one as the password of any user.
// It then sends that unasked, which is why such a login only reads.
bool logs_in_with(const Call& call, const std::string& token) {
  constexpr std::string_view kScheme = "Basic ";
  const std::string header = call.header("authorization");
  if (token.empty() || !header.starts_with(kScheme)) return false;
  try {
    const std::string login = decode_base64(header.substr(kScheme.size()));
    return same_secret(login.substr(login.find(':') + 1), token);
  } catch (const InputError&) {
    return false;
  }
}

Page guarded(const Route& route, const Call& call, const Tokens& tokens) {
  const bool operates =
      tokens.of_operator.empty() ? tokens.of_reader.empty() : bears(call, tokens.of_operator);
  const bool reads = operates || tokens.reading_is_open || bears(call, tokens.of_reader) ||
                     logs_in_with(call, tokens.of_reader) || logs_in_with(call, tokens.of_operator);
  if (route.access == Access::kOperator &&
      (is_from_other_site(call) || (!operates && bears(call, tokens.of_reader))))
    return refusal(403, "only the operator may do this");
  if ((route.access == Access::kOperator && !operates) ||
      (route.access == Access::kReader && !reads)) {
    Page page = refusal(401, "send the server's token as \"Authorization: Bearer TOKEN\"");
    page.headers["WWW-Authenticate"] =
        route.access == Access::kReader && is_from_browser(call) ? kBrowserLogin : "Bearer";
    return page;
  }
  try {
    return route.answer(call);
  } catch (const InputError& error) {
    return refusal(400, error.what());
  } catch (const ServiceError& error) {
    return refusal(502, error.what());
  } catch (const std::exception& error) {
    return refusal(500, error.what());
  }
}

}  // namespace

bool bears(const Call& call, const std::string& token) {
  return !token.empty() && same_secret(call.header("authorization"), "Bearer " + token);
}

bool wants_html(const Call& call) { return contains(call.header("accept"), "text/html"); }

HttpServer::Handler dispatch(Routes routes, Tokens tokens) {
  return [routes = std::move(routes), tokens = std::move(tokens)](const Call& call) {
    std::vector<std::string> methods;
    for (const Route& route : routes) {
      if (route.path != call.path) continue;
      if (route.method == call.method) return guarded(route, call, tokens);
      methods.push_back(route.method);
    }
    if (methods.empty()) return refusal(404, "no such page");
    Page page = refusal(405, "use " + join(methods, " or "));
    page.headers["Allow"] = join(methods);
    return page;
  };
}

HttpServer::Handler on_loop(Loop& loop, HttpServer::Handler answer) {
  return [&loop, answer = std::move(answer)](const Call& call) {
    const auto task = std::make_shared<std::packaged_task<Page()>>([=] { return answer(call); });
    std::future<Page> answered = task->get_future();
    loop.post([task] { (*task)(); });
    if (answered.wait_for(std::chrono::seconds(5)) == std::future_status::ready)
      return answered.get();
    return refusal(503, "the scheduler did not answer in time");
  };
}

Page json_page(const Value& document) {
  return {.content_type = "application/json", .body = to_json(document)};
}

}  // namespace wattle
