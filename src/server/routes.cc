#include "server/routes.h"

#include <array>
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

Page answer_if_allowed(const Route& route, const Call& call, const Tokens& tokens) {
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
  return guarded_answer(call, route.answer);
}

void add_list_of_routes(Routes& routes) {
  constexpr std::array kAccessNames{"anyone", "reader", "operator"};
  routes.push_back({"GET", "/v1/routes", Access::kReader});
  Value list = Value::list();
  for (const Route& route : routes) {
    list.add(Value::map({{"method", route.method},
                         {"path", route.path},
                         {"access", kAccessNames.at(static_cast<std::size_t>(route.access))}}));
  }
  routes.back().answer = [document = Value::map({{"routes", list}})](const Call&) {
    return json_page(document);
  };
}

}  // namespace

bool bears(const Call& call, const std::string& token) {
  return !token.empty() && same_secret(call.header("authorization"), "Bearer " + token);
}

bool wants_html(const Call& call) { return contains(call.header("accept"), "text/html"); }

Page guarded_answer(const Call& call, const HttpServer::Handler& answer) {
  try {
    return answer(call);
  } catch (const InputError& error) {
    return refusal(400, error.what());
  } catch (const ServiceError& error) {
    return refusal(502, error.what());
  } catch (const std::exception& error) {
    return refusal(500, error.what());
  }
}

HttpServer::Handler dispatch(Routes routes, Tokens tokens) {
  add_list_of_routes(routes);
  return [routes = std::move(routes), tokens = std::move(tokens)](const Call& call) {
    std::vector<std::string> methods;
    for (const Route& route : routes) {
      if (route.path != call.path) continue;
      if (route.method == call.method) return answer_if_allowed(route, call, tokens);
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
    const auto task =
        std::make_shared<std::packaged_task<Page()>>([=] { return guarded_answer(call, answer); });
    std::future<Page> answered = task->get_future();
    loop.post([task] { (*task)(); });
    if (answered.wait_for(kPatienceWithTheLoop) == std::future_status::ready) return answered.get();
    return busy_loop_page();
  };
}

Page json_page(const Value& document) {
  return {.content_type = "application/json", .body = to_json(document)};
}

Page busy_loop_page() { return refusal(503, "the scheduler did not answer in time"); }

Page not_current_page() { return refusal(503, "waiting for the cluster's nodes and jobs"); }

Value json_body(const Call& call, const std::string& remedy) {
  std::vector<Value> documents = parse_json_documents({"the request", call.body});
  if (documents.size() != 1 || documents[0].kind() != Value::kMap)
    throw InputError("the body is not one JSON object", remedy);
  return std::move(documents[0]);
}

}  // namespace wattle
