#pragma once

// How commands declare their flags. CLI11 is slow to compile, so only command_line.cpp includes it.

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's name.
class App;
class Option;
}  // namespace CLI

namespace ferry::cli {

/// Takes a flag's value. If it throws `ConfigError`, the error is given the flag's name.
using Setter = std::function<void(const std::string&)>;

template <class Value, class Parse = std::identity>
Setter into(Value& value, Parse parse = {}) {
  return [&value, parse](const std::string& text) { value = parse(text); };
}

template <class Value, class Parse = std::identity>
Setter onto(std::vector<Value>& values, Parse parse = {}) {
  return [&values, parse](const std::string& text) { values.push_back(parse(text)); };
}

/// A flag, or an argument if its name has no dashes.
class Flag {
 public:
  explicit Flag(CLI::Option& option) : option_(&option) {}

  Flag required() const;
  Flag repeated() const;
  Flag needs(Flag other) const;
  Flag excludes(Flag other) const;

 private:
  CLI::Option* option_;
};

/// The tool, or one of its commands.
class Verb {
 public:
  struct Registry;

  Verb(CLI::App& app, Registry& registry) : app_(&app), registry_(&registry) {}

  [[nodiscard]] Verb verb(const std::string& name, const std::string& help) const;
  Flag flag(const std::string& name, const std::string& kind, const std::string& help,
            Setter set) const;
  /// A flag with no value.
  Flag toggle(const std::string& name, const std::string& help, bool& value) const;
  /// Ends its help. The lines are shown as they are.
  void footer(const std::string& text) const;
  /// What it does once the flags are read. That returns the tool's exit code.
  void action(std::function<int()> run) const;

  /// A place for the flags' values, which lasts until the action has returned.
  template <class Values>
  [[nodiscard]] Values& keep() const {
    auto values = std::make_shared<Values>();
    own(values);
    return *values;
  }

 private:
  void own(std::shared_ptr<void> values) const;

  CLI::App* app_;
  Registry* registry_;
};

/// Reads `arguments` as the commands that `describe` adds, and runs the one that they ask for.
/// Throws `ConfigError` if they are wrong.
int parse_and_run(std::vector<std::string> arguments, const std::function<void(Verb)>& describe);

}  // namespace ferry::cli
