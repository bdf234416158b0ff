// The page compiles and runs what it is sent, so only the person who started the server may reach it.
#if PLAIT_EXPLORER
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <httplib.h>
#include <sys/random.h>

#include <array>
#include <mutex>

#include "cli/reply.h"
#include "explore/explorer.h"
#include "explore/page.h"

namespace plait {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr size_t kLargestQuestion = 4 * kLargestText;
// With a parameter, httplib does not spend time on compressing it.
constexpr const char* kJsonType = "application/json; charset=utf-8";

std::string random_word() {
  std::array<unsigned char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) throw Error(ErrorKind::Io, "the system gives no random numbers");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// Takes as long wherever they differ.
bool is_same_secret(const std::string& given, const std::string& secret) {
  if (given.size() != secret.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= given[i] ^ secret[i];
  return difference == 0;
}

// Why a request is refused; empty if it is not.
std::string objection(const httplib::Request& request, int port, const std::string& token) {
  const std::string host = request.get_header_value("Host");
  if (host != fmt::format("{}:{}", kLoopback, port) && host != fmt::format("localhost:{}", port))
    return "The Host header does not name this server.";
  if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host)
    return "The request comes from another page.";
  const std::string given =
      request.path == "/" ? request.get_param_value("token") : request.get_header_value("X-Plait-Token");
  if (!is_same_secret(given, token))
    return "The token is missing or wrong. Open the address that plait explore printed.";
  // httplib applies its limit on size to neither of these.
  if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
      (request.method != "GET" && !request.has_header("Content-Length")))
    return "A request must state its length, and may not be compressed.";
  return "";
}

void respond(httplib::Response& response, const std::function<std::string()>& answer) {
  try {
    response.set_content(answer(), kJsonType);
  } catch (const Error& error) {
    response.set_content(failure_json(error, to_string(error.kind)), kJsonType);
  }
}

}  // namespace

void serve_explorer(const ExplorerSettings& settings, const std::function<void(const std::string&)>& announce) {
  explored_text(settings.file);
  const std::string token = random_word();
  httplib::Server server;
  // The default options would let another program listen on the same port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server.set_tcp_nodelay(true).set_payload_max_length(kLargestQuestion).set_keep_alive_max_count(1);
  server.set_default_headers(
      {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}, {"Referrer-Policy", "same-origin"}});
  const int port = settings.port == 0                              ? server.bind_to_any_port(kLoopback)
                   : server.bind_to_port(kLoopback, settings.port) ? settings.port
                                                                   : -1;
  if (port < 0)
    throw Error(ErrorKind::Io, fmt::format("cannot listen on {}, port {}", kLoopback, settings.port), {},
                "choose another --port, or leave it out for any that is free");

  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    const std::string reason = objection(request, port, token);
    if (reason.empty()) return httplib::Server::HandlerResponse::Unhandled;
    response.status = 403;
    response.set_content(reason + "\n", "text/plain");
    return httplib::Server::HandlerResponse::Handled;
  });
  server.Get("/", [](const httplib::Request& /*request*/, httplib::Response& response) {
    const std::string nonce = random_word();
    response.set_header(
        "Content-Security-Policy",
        fmt::format("default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; connect-src 'self'; "
                    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
                    nonce));
    response.set_content(page_html(nonce), "text/html; charset=utf-8");
  });
  server.Get("/opening", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    respond(response, [&] {
      return success_json(
          {.fields = {{"file", settings.file}, {"text", explored_text(settings.file)}, {"choices", settings.opening}}});
    });
  });
  server.Get("/alive", [](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(success_json({}), kJsonType);
  });
  std::mutex measuring;
  server.Post("/ask", [&](const httplib::Request& request, httplib::Response& response) {
    respond(response, [&] {
      const Json question = parse_json(request.body);
      std::unique_lock alone(measuring, std::defer_lock);
      if (question["ask"].text() == "measure") alone.lock();
      return ask_child(settings, question);
    });
  });
  announce(fmt::format("http://{}:{}/?token={}", kLoopback, port, token));
  if (!server.listen_after_bind()) throw Error(ErrorKind::Io, "the explorer's socket has failed");
}

}  // namespace plait
#else
#include "explore/explorer.h"
#include "support/error.h"

void plait::serve_explorer(const ExplorerSettings& /*settings*/,
                           const std::function<void(const std::string&)>& /*announce*/) {
  throw Error(ErrorKind::Target, "this Plait was built without the explorer's server", {},
              "install cpp-httplib and build it again with PLAIT_EXPLORER on, or use the wheel");
}
#endif
