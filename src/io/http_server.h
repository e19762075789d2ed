#pragma once

#include <functional>
#include <memory>
#include <string>

namespace wattle {

struct Page {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

// Answers GET requests on a thread of its own, until it is destroyed.
class HttpServer {
 public:
  // Takes the path and query, still escaped.
  using Handler = std::function<Page(const std::string& target)>;

  // `address` is HOST:PORT, or a port on loopback; port 0 takes any free one. Throws InputError if
  // it is neither, and ServiceError if it cannot be listened on.
  HttpServer(const std::string& address, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  [[nodiscard]] std::string url() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wattle
