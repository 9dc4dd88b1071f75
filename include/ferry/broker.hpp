#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace ferry {

class Driver;

/// Makes the driver that a URL names, without connecting. Throws `ConfigError`.
/// It is in `ferry::ferry`, which links every driver that was built.
std::shared_ptr<Driver> open_driver(std::string_view url);

/// Says which broker to use: a URL, a driver, or the environment. A URL is read only when the app
/// starts, so that `run()` can report a bad one. A driver serves one app or connection.
class Broker {
 public:
  template <std::convertible_to<std::string_view> Url>
  Broker(const Url& url) : open_([text = std::string(url)] { return open_driver(text); }) {}
  template <std::derived_from<Driver> Kind>
  Broker(std::shared_ptr<Kind> driver) : open_([driver = std::move(driver)] { return driver; }) {}
  explicit Broker(std::function<std::shared_ptr<Driver>()> open) : open_(std::move(open)) {}

  [[nodiscard]] std::shared_ptr<Driver> open() const { return open_(); }

 private:
  std::function<std::shared_ptr<Driver>()> open_;
};

/// The broker that `FERRY_URL` names. Its being unset or blank is a configuration error.
Broker env_url();
/// The broker that `FERRY_URL` names, or `fallback` if it is unset. Blank is still an error.
Broker env_url_or(std::string fallback);

}  // namespace ferry
