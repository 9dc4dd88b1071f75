#include "command_line.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <ferry/app.hpp>

#include "streams.hpp"

namespace ferry::cli {

struct Verb::Registry {
  std::map<const CLI::App*, std::function<int()>> actions;
  std::vector<std::shared_ptr<void>> values;
};

namespace {

/// Help that fits 80 columns.
class Help final : public CLI::Formatter {
 public:
  Help() { column_width(names_width); }

  std::string make_option_opts(const CLI::Option* option) const override {
    const auto kind = option->get_type_name();
    return kind.empty() || option->get_type_size() == 0 ? "" : ' ' + kind;
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    std::istringstream words(option->get_description());
    std::string text;
    std::size_t line_start = 0;
    for (std::string word; words >> word; text += word) {
      if (text.empty()) continue;
      const bool fits = text.size() - line_start + 1 + word.size() < 80 - names_width;
      text += fits ? ' ' : '\n';
      if (!fits) line_start = text.size();
    }
    return text;
  }

 private:
  static constexpr std::size_t names_width = 29;
};

/// The innermost command that the arguments named, and the words that name it.
std::pair<const CLI::App*, std::string> chosen(const CLI::App& tool) {
  const auto* command = &tool;
  auto words = tool.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    words += ' ' + command->get_name();
  }
  return {command, words};
}

[[noreturn]] void refuse(const CLI::App& tool, const std::string& mistake) {
  throw ConfigError(mistake + " (see " + chosen(tool).second + " --help)");
}

/// Shows no value, which might be a body or a URL with a password.
void refuse_extra_arguments(const CLI::App& tool, const Verb::Registry& registry) {
  for (const auto& extra : tool.remaining(true)) {
    if (extra == "--") continue;
    if (extra.starts_with('-')) refuse(tool, "unknown flag " + extra.substr(0, extra.find('=')));
    const auto* command = chosen(tool).first;
    if (!registry.actions.contains(command)) refuse(tool, "unknown command");
    refuse(tool, command->get_name() == "work" ? "put -- before the command to run"
                                               : "too many arguments: quote any that has spaces");
  }
}

}  // namespace

Flag Flag::required() const {
  option_->required();
  return *this;
}

Flag Flag::repeated() const {
  if (option_->get_positional()) option_->expected(-1);
  option_->take_all();
  return *this;
}

Flag Flag::needs(Flag other) const {
  option_->needs(other.option_);
  return *this;
}

Flag Flag::excludes(Flag other) const {
  option_->excludes(other.option_);
  return *this;
}

Verb Verb::verb(const std::string& name, const std::string& help) const {
  return {*app_->add_subcommand(name, help), *registry_};
}

Flag Verb::flag(const std::string& name, const std::string& kind, const std::string& help,
                Setter set) const {
  auto set_each = [name, set = std::move(set)](const CLI::results_t& values) {
    try {
      std::ranges::for_each(values, set);
    } catch (const ConfigError& error) {
      throw ConfigError(name + ": " + error.what());
    }
    return true;
  };
  return Flag(*app_->add_option(name, std::move(set_each), help)->type_name(kind));
}

Flag Verb::toggle(const std::string& name, const std::string& help, bool& value) const {
  return Flag(*app_->add_flag_callback(name, [&value] { value = true; }, help));
}

void Verb::footer(const std::string& text) const {
  app_->footer(text);
}

void Verb::action(std::function<int()> run) const {
  registry_->actions[app_] = std::move(run);
}

void Verb::own(std::shared_ptr<void> values) const {
  registry_->values.push_back(std::move(values));
}

int parse_and_run(std::vector<std::string> arguments, const std::function<void(Verb)>& describe) {
  Verb::Registry registry;
  CLI::App tool{"Publish and consume messages without losing any", "ferry"};
  tool.allow_extras()->require_subcommand(0, 1)->formatter(std::make_shared<Help>());
  tool.set_version_flag("--version", "ferry " FERRY_VERSION);
  describe(Verb(tool, registry));

  try {
    std::ranges::reverse(arguments);  // As CLI11 wants them.
    tool.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return tool.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    refuse(tool, error.what());
  } catch (const ConfigError& error) {
    refuse(tool, error.what());
  }
  refuse_extra_arguments(tool, registry);

  const auto action = registry.actions.find(chosen(tool).first);
  if (action != registry.actions.end()) return action->second();
  print_to_stderr(tool.help());
  return exit_code::configuration;
}

}  // namespace ferry::cli
