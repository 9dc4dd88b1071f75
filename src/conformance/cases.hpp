#pragma once

#include <vector>

namespace ferry::conformance {

class Trial;

struct Case {
  const char* name;
  void (*run)(Trial&);
};

/// A case goes by its function's name, so that a failure leads straight to its code.
#define FERRY_CASE(function) \
  Case {                     \
    #function, function      \
  }

std::vector<Case> message_cases();
std::vector<Case> retry_cases();
std::vector<Case> dead_letter_cases();
std::vector<Case> consumer_cases();
std::vector<Case> subscription_cases();
std::vector<Case> topic_cases();
std::vector<Case> scan_cases();
std::vector<Case> handler_cases();
std::vector<Case> mark_cases();

}  // namespace ferry::conformance
