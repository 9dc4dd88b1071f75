#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <ferry/drivers/kafka.hpp>

// Turns the user's options into names and librdkafka properties, with no I/O.

namespace ferry::kafka {

/// librdkafka stops fetching a partition while it holds this much of it.
inline constexpr std::size_t buffered_records = 10'000;
inline constexpr std::size_t buffered_bytes = std::size_t{2} << 20U;

/// A librdkafka version, in the form that `rd_kafka_version` has.
constexpr int library_version(int major, int minor) {
  return (major << 24) | (minor << 16);
}

/// Before this version a full buffer stops its partition's fetches for a second.
inline constexpr int prompt_refetch_version = library_version(2, 2);

/// Tells from what is read of a partition whether its buffer may have been full.
class BufferGauge {
 public:
  void note_read(std::size_t bytes) {
    ++records_;
    bytes_ += bytes;
  }
  /// Returns whether a librdkafka of this version may now be asleep, unless a seek wakes it.
  bool note_drained(int version) {
    const bool was_full = records_ >= buffered_records || bytes_ >= buffered_bytes;
    *this = {};
    return was_full && version < prompt_refetch_version;
  }

 private:
  std::size_t records_ = 0;
  std::size_t bytes_ = 0;
};

/// A group's reading of a topic.
struct Stream {
  std::string topic{};
  std::string group{};
};

/// All that one consumer reads and writes.
struct Route {
  Stream main{};
  Stream retry{};
  std::string dead_letter_topic{};  ///< Empty if dead letters are off.
  /// If not, the retry topic serves only for redrives and for what earlier settings left there.
  bool needs_retry_topic = true;
  Start start = Start::earliest;
  Properties properties{};
};

bool is_topic_name(std::string_view name);
/// The retry topic of a group as a user names it, unless its consumers have chosen another.
std::string retry_topic_for(const std::string& topic, const std::string& group,
                            const Options& options);
/// Where removals from `topic` are noted.
inline std::string removals_topic(const std::string& topic) {
  return topic + ".ferry-removals";
}

// These throw `ConfigError`.

void check_options(const Options& options);
void check_topic_name(std::string_view name, std::string_view advice = {});
Route route_for(const QueueSpec& spec, const Options& options);

Properties producer_properties(const Options& options);
/// `own` are one consumer's properties, and `version` is librdkafka's.
Properties consumer_properties(const Options& options, const std::string& group,
                               const Properties& own, int version);

}  // namespace ferry::kafka
