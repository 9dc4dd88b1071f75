// Topics and passes, with many messages.

#include <gmock/gmock.h>

#include "conformance/probe.hpp"
#include "net/client/both_brokers.hpp"
#include "rig/proxy.hpp"

namespace ferry::conformance {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

class Volume : public OnBothBrokers {};

std::size_t distinct(const Service& one, const Service& two, int attempt) {
  std::set<std::string> ids;
  for (const Service* service : {&one, &two}) {
    for (const Run& run : service->runs()) {
      if (run.attempt == attempt) ids.insert(run.message.id);
    }
  }
  return ids.size();
}

TEST_P(Volume, no_group_loses_a_message_or_gets_anothers_retry_over_cuts_and_a_restart) {
  rig::Broker broker{GetParam()};
  rig::Proxy proxy{broker.url()};
  const Trial topic{at(proxy.url() + "?lease=2s")};
  Trial billing = topic.group("billing");
  Trial audit = topic.group("audit");
  audit.connection();
  billing.publish(messages("m", 3000));

  const auto retry_a_tenth = [&](const Message& message) {
    const bool fails = message.attempt() == 1 && message.id().ends_with('0');
    return fails ? Outcome::retry(billing.stored_delay()) : Outcome::ack();
  };
  const Service billing_one{billing, retry_a_tenth};
  const Service audit_one{audit};
  audit_one.await_runs(100);
  proxy.cut();
  const Service billing_two{billing, retry_a_tenth};
  const Service audit_two{audit};
  broker.kill();
  broker.start();

  await("the retries", [&] { return distinct(billing_one, billing_two, 2) == 300; });
  await("billing", [&] { return distinct(billing_one, billing_two, 1) == 3000; });
  await("audit", [&] { return distinct(audit_one, audit_two, 1) == 3000; });
  EXPECT_EQ(distinct(audit_one, audit_two, 2), 0U);
}

TEST_P(Volume, counts_are_each_groups_own) {
  const Trial topic{at(rig::Broker{GetParam()}.url())};
  Trial billing = topic.group("billing");
  Trial audit = topic.group("audit");
  audit.connection();
  billing.consumer.prefetch = 3;
  billing.publish(messages("m", 10));
  billing.publish(message("later"), 1h);

  Probe probe{billing};
  await("a full window", [&] { return probe.unread() == 3; });
  probe.subscription().set_fetching(false);
  const Delivery retried = probe.next();
  ASSERT_EQ(probe.settle(retried, Action::copy_to_retry, 1h), StepStatus::done);
  if (!topic.can.atomic_copies) probe.settle(retried, Action::ack);

  EXPECT_THAT(counts_of(billing), ElementsAre(7, 2, 2));
  EXPECT_THAT(counts_of(audit), ElementsAre(10, 0, 1));
}

TEST_P(Volume, passes_find_their_way_over_the_gaps_that_earlier_ones_left) {
  Trial trial{at(rig::Broker{GetParam()}.url())};
  auto left = messages("m", 2000);
  trial.publish(left);
  const auto driver = trial.connect_driver();

  // Each pass keeps one message in so many.
  for (const std::size_t keep_every : {1, 3, 50, 5000, 1}) {
    std::vector<Envelope> kept;
    std::size_t seen = 0;
    const auto cursor = driver->scan(trial.queue, patience);
    for (auto page = cursor->next(250); !page.empty(); page = cursor->next(250)) {
      std::vector<std::size_t> unwanted;
      for (std::size_t place = 0; place < page.size(); ++place) {
        ASSERT_EQ(page[place].id, left.at(seen).id);
        if (seen++ % keep_every == 0) {
          kept.push_back(page[place]);
        } else {
          unwanted.push_back(place);
        }
      }
      cursor->remove(unwanted);
    }
    ASSERT_EQ(seen, left.size());
    left = std::move(kept);
  }
  EXPECT_THAT(counts_of(trial), ElementsAre(1, 0, 0));
}

INSTANTIATE_TEST_SUITE_P(, Volume, Volume::names(), Volume::name_of);

}  // namespace
}  // namespace ferry::conformance
