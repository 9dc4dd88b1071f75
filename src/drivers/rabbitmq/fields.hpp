#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <ferry/drivers/rabbitmq.hpp>
#include <ferry/headers.hpp>

#include "drivers/rabbitmq/amqp.hpp"

namespace ferry::rabbitmq {

/// Builds an AMQP table. It borrows all that it is given.
class Table {
 public:
  Table() = default;
  explicit Table(const Arguments& arguments) { add(arguments); }

  void add(const Arguments& arguments);
  void add_text(std::string_view name, std::string_view text);
  void add_table(std::string_view name, Table& table);
  /// Gives the value the type that it came from RabbitMQ with, if it did.
  void add_header(std::string_view name, const Headers::Entry& header);

  amqp_table_t get() { return {static_cast<int>(entries_.size()), entries_.data()}; }
  [[nodiscard]] std::optional<std::string_view> repeated_name() const;
  /// No less than its size when encoded.
  [[nodiscard]] std::size_t size_bound() const { return size_bound_; }

 private:
  void add(std::string_view name, amqp_field_value_t value, std::size_t value_size);

  std::vector<amqp_table_entry_t> entries_;
  std::size_t size_bound_ = 4;
  Pool pool_;
};

/// A value that is not a string becomes text, or JSON if it is nested, and keeps its encoding in
/// `native`. `size_bound` is no less than its encoded size.
Headers::Entry to_header(const amqp_table_entry_t& entry, std::size_t size_bound);

/// Empty unless the table has a string of that name.
std::string_view find_text(const amqp_table_t& table, std::string_view name);

}  // namespace ferry::rabbitmq
