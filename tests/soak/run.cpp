#include "soak/run.hpp"

#include <algorithm>
#include <csignal>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "rig/process.hpp"
#include "soak/site.hpp"

namespace ferry::soak {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

/// A run is four or more rounds, each an outage and then calm, in which the samples are taken.
constexpr milliseconds longest_round = 15s;
constexpr int samples_in_a_round = 10;

/// Messages a second. The emulator of SQS takes far more CPU time than a real broker.
int rate_for(const std::string& driver) {
  return driver == "sqs" ? 10 : 50;
}

class Run {
 public:
  explicit Run(const std::string& driver)
      : driver_(driver),
        site_(driver, Site::Link::breakable),
        worker_({WORKER, site_.url(), rig::unique_name("soak"), std::to_string(rate_for(driver))}) {
    await_link("up");
  }

  Findings last_for(milliseconds length) {
    const auto rounds = std::max<std::int64_t>(4, length / longest_round);
    const milliseconds round_length = length / rounds;
    const auto start = steady_clock::now();
    for (int round = 1; round <= rounds; ++round) {
      if (is_networked(driver_)) have_outage();
      sample_for(std::max<steady_clock::duration>(
          start + round * round_length - steady_clock::now(), round_length / 2));
    }
    return finish();
  }

 private:
  void have_outage() {
    ++outages_;
    if (driver_ == "kafka") {
      // Its restart takes many seconds of CPU time.
      outages_ % 8 == 0 ? site_.take_down() : site_.silence();
    } else {
      if (outages_ % 2 == 0) {
        site_.silence();
        std::this_thread::sleep_for(500ms);  // The link then breaks with requests under way.
      }
      site_.take_down();
    }
    await_link("down");
    site_.restore();
    await_link("up");
  }

  void sample_for(steady_clock::duration calm) {
    for (int sample = 0; sample < samples_in_a_round; ++sample) {
      std::this_thread::sleep_for(calm / samples_in_a_round);
      require(worker_.running(), "the worker died");
      samples_.push_back(usage_of(worker_.id()));
    }
  }

  Findings finish() {
    worker_.signal(SIGTERM);
    require(worker_.wait(3 * rig::patience) == 0, "the worker failed");
    Findings findings{.outages = outages_, .trend = Trend::of(samples_)};
    const std::string out = worker_.out();
    std::istringstream{out.substr(out.find("done ") + 5)} >> findings.messages >> findings.retries;
    require(findings.retries > 0, "too little was done for a retry");
    return findings;
  }

  void await_link(const std::string& state) const {
    const auto reached = [&] { return worker_.out().ends_with(state + '\n'); };
    const bool ended = rig::eventually([&] { return reached() || !worker_.running(); });
    require(worker_.running(), "the worker died");
    require(ended, "the consumer was never " + state);
  }

  void require(bool holds, const std::string& otherwise) const {
    if (!holds) throw std::runtime_error(otherwise + '\n' + worker_.err());
  }

  const std::string driver_;
  Site site_;
  const rig::Process worker_;
  std::vector<Usage> samples_;
  int outages_ = 0;
};

}  // namespace

Findings run(const std::string& driver, milliseconds length) {
  return Run(driver).last_for(length);
}

}  // namespace ferry::soak
