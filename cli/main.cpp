#include <algorithm>
#include <csignal>
#include <exception>
#include <system_error>
#include <utility>

#include <ferry/app.hpp>
#include <ferry/error.hpp>

#include "commands.hpp"
#include "streams.hpp"

namespace ferry::cli {
namespace {

/// Takes what follows `--` out of the arguments, since CLI11 would split one such as `[a,b]`.
std::vector<std::string> take_command(std::vector<std::string>& arguments) {
  const auto mark = std::ranges::find(arguments, "--");
  if (mark == arguments.end() || arguments.front() != "work") return {};
  std::vector<std::string> command(mark + 1, arguments.end());
  arguments.erase(mark, arguments.end());
  return command;
}

int run(std::vector<std::string> arguments) {
  const auto command = take_command(arguments);
  return parse_and_run(std::move(arguments), [&](Verb tool) {
    add_declare(tool);
    add_publish(tool);
    add_work(tool, command);
    add_stats(tool);
    add_dlq(tool);
    add_outbox(tool);
    tool.footer(R"(A DURATION is a number and a unit: 500ms, 5s, 2m, 1h or 7d.

Examples:
  ferry publish orders '{"id": "o-1"}' --type order.placed
  ferry work orders --exit-when-idle 2s -- ./charge.py
  ferry stats orders
  ferry dlq list orders --summary)");
  });
}

int fail(const std::exception& error, int code) {
  report(error.what());
  return code;
}

}  // namespace
}  // namespace ferry::cli

int main(int count, char** arguments) {
  using namespace ferry;
  try {
    cli::reserve_standard_streams();
    std::signal(SIGPIPE, SIG_IGN);  // A reader that has gone must not cut a drain short.
    return cli::run({arguments + 1, arguments + count});
  } catch (const ConfigError& error) {
    return cli::fail(error, exit_code::configuration);
  } catch (const cli::BadInput& error) {
    return cli::fail(error, cli::exit_bad_data);
  } catch (const Error& error) {
    return cli::fail(error, exit_code::unreachable);
  } catch (const std::system_error& error) {
    return cli::fail(error, cli::exit_io_error);
  } catch (const std::exception& error) {
    return cli::fail(error, exit_code::defect);
  }
}
