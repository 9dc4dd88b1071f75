#include "soak/site.hpp"

#include <iterator>
#include <map>
#include <sstream>

namespace ferry::soak {

std::vector<std::string> drivers() {
  std::istringstream names{BUILT_DRIVERS};
  return {std::istream_iterator<std::string>(names), {}};
}

bool is_networked(const std::string& driver) {
  return driver != "memory" && driver != "sqlite";
}

Site::Site(const std::string& driver, Link link) {
  if (is_networked(driver)) {
    url_ = broker_.emplace(driver).url();
    if (link == Link::breakable && driver != "kafka") url_ = proxy_.emplace(url_).url();
  } else {
    url_ = driver == "sqlite" ? "sqlite:" + folder_.file("ferry.db") : "memory:";
  }
  std::map<std::string, std::string> options{
      {"kafka", "?silence_timeout=1s&rdkafka.heartbeat.interval.ms=200"},
      {"nats", "?lease=2s"},
      {"redis", "?lease=2s"},
      {"sqlite", "?lease=2s"},
      {"sqs", "&visibility_timeout=4s"},
  };
  url_ += options[driver];
}

void Site::silence() {
  proxy_ ? proxy_->stall() : broker_.value().freeze();
}

void Site::take_down() {
  if (!proxy_) return broker_.value().kill();
  proxy_->refuse();
  proxy_->cut();
}

void Site::restore() {
  proxy_ ? proxy_->heal() : broker_.value().start();
}

}  // namespace ferry::soak
