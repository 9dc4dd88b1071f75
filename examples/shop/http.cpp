#include "http.hpp"

#include <chrono>
#include <iostream>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <boost/url/parse.hpp>

namespace shop::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using Text = beast::http::string_body;

Response answer(const beast::http::request<Text>& request, const Handler& handler) try {
  const auto target = boost::urls::parse_origin_form(request.target());
  if (!target) return {400, "the path is malformed"};
  const auto path = target->segments();
  return handler({request.method_string(), {path.begin(), path.end()}, request.body()});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return {500, "try again later"};
}

asio::awaitable<void> serve_client(beast::tcp_stream client, const Handler& handler) {
  client.expires_after(std::chrono::seconds(30));
  beast::flat_buffer buffer;
  beast::http::request<Text> request;
  co_await beast::http::async_read(client, buffer, request, asio::use_awaitable);

  const Response result = answer(request, handler);
  beast::http::response<Text> response;
  response.result(result.status);
  response.set(beast::http::field::content_type, "text/plain; charset=utf-8");
  response.keep_alive(false);
  response.body() = result.text + '\n';
  response.prepare_payload();
  co_await beast::http::async_write(client, response, asio::use_awaitable);
}

asio::awaitable<void> accept_clients(tcp::acceptor& acceptor, const Handler& handler) {
  while (true) {
    beast::tcp_stream client(co_await acceptor.async_accept(asio::use_awaitable));
    asio::co_spawn(acceptor.get_executor(), serve_client(std::move(client), handler),
                   asio::detached);
  }
}

}  // namespace

void serve(const std::string& port, const Handler& handler) {
  asio::io_context loop;
  asio::signal_set signals(loop, SIGTERM, SIGINT);
  signals.async_wait([&](auto...) { loop.stop(); });

  tcp::acceptor acceptor(loop, *tcp::resolver(loop).resolve("127.0.0.1", port).begin());
  std::cout << "listening on http://" << acceptor.local_endpoint() << '\n' << std::flush;
  asio::co_spawn(loop, accept_clients(acceptor, handler), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  loop.run();
}

}  // namespace shop::http
