#include <csignal>
#include <exception>
#include <system_error>

#include <ferry/app.hpp>
#include <ferry/error.hpp>

#include "arguments.hpp"
#include "commands.hpp"
#include "streams.hpp"

namespace {

int fail(const std::exception& error, int code) {
  ferry::cli::report(error.what());
  return code;
}

}  // namespace

int main(int count, char** arguments) {
  using namespace ferry;
  try {
    cli::reserve_standard_streams();
    std::signal(SIGPIPE, SIG_IGN);  // A reader that has gone must not cut a drain short.
    return cli::run_command_line({arguments + 1, arguments + count});
  } catch (const ConfigError& error) {
    return fail(error, exit_code::configuration);
  } catch (const cli::BadInput& error) {
    return fail(error, cli::exit_bad_data);
  } catch (const Error& error) {
    return fail(error, exit_code::unreachable);
  } catch (const std::system_error& error) {
    return fail(error, cli::exit_io_error);
  } catch (const std::exception& error) {
    return fail(error, exit_code::defect);
  }
}
