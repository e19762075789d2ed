#include "io/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace wattle {
namespace {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;
using boost::system::error_code;

// One request and its reply.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(tcp::socket socket, const HttpServer::Handler& handler)
      : stream_(std::move(socket)), handler_(handler) {}

  void start() {
    stream_.expires_after(std::chrono::seconds(30));
    http::async_read(stream_, buffer_, request_,
                     [self = shared_from_this()](error_code error, std::size_t) {
                       if (!error) self->reply();
                     });
  }

 private:
  void reply() {
    Page page = request_.method() == http::verb::get
                    ? handler_(request_.target())
                    : Page{.status = 405, .body = "only GET is allowed\n"};
    response_.result(page.status);
    response_.set(http::field::content_type, page.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.body() = std::move(page.body);
    response_.prepare_payload();
    http::async_write(stream_, response_, [self = shared_from_this()](error_code, std::size_t) {});
  }

  boost::beast::tcp_stream stream_;
  const HttpServer::Handler& handler_;
  boost::beast::flat_buffer buffer_;
  http::request<http::empty_body> request_;
  http::response<http::string_body> response_;
};

tcp::endpoint parse_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  error_code error;
  const auto ip = boost::asio::ip::make_address(
      host.empty() || host == "localhost" ? "127.0.0.1" : host, error);
  const std::string port = address.substr(colon + 1);
  if (error || !all_digits(port))
    throw InputError(quote(address) + " is not an address", "write it like 127.0.0.1:9280");
  return {ip, static_cast<std::uint16_t>(parse_integer(port, 0, 65535))};
}

}  // namespace

struct HttpServer::State {
  Handler handler;
  boost::asio::io_context context;
  tcp::acceptor acceptor{context};
  std::thread thread;

  void accept() {
    acceptor.async_accept([this](error_code error, tcp::socket socket) {
      if (!error) std::make_shared<Exchange>(std::move(socket), handler)->start();
      accept();
    });
  }
};

HttpServer::HttpServer(const std::string& address, Handler handler)
    : state_(std::make_unique<State>()) {
  state_->handler = std::move(handler);
  try {
    state_->acceptor = tcp::acceptor(state_->context, parse_address(address));
  } catch (const boost::system::system_error& error) {
    throw ServiceError("cannot listen on " + address + ": " + lower(error.code().message()));
  }
  state_->accept();
  state_->thread = std::thread([this] { state_->context.run(); });
}

HttpServer::~HttpServer() {
  state_->context.stop();
  state_->thread.join();
}

std::string HttpServer::url() const {
  std::ostringstream text;
  text << "http://" << state_->acceptor.local_endpoint();
  return text.str();
}

}  // namespace wattle
