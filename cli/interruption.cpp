#include "interruption.hpp"

#include <atomic>
#include <cerrno>

#include <semaphore.h>
#include <unistd.h>

namespace ferry::cli {
namespace {

constexpr std::array signals{SIGINT, SIGTERM};

std::atomic<int> caught = 0;
sem_t wake;

void note(int signal) {
  caught = signal;
  ::sem_post(&wake);
}

}  // namespace

Interruption::Interruption() {
  caught = 0;
  ::sem_init(&wake, 0, 0);
  relay_ = std::thread([this] {
    TEMP_FAILURE_RETRY(::sem_wait(&wake));
    source_.request_stop();
  });

  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (std::size_t index = 0; index < signals.size(); ++index) {
    ::sigaction(signals[index], &action, &before_[index]);
  }
}

Interruption::~Interruption() {
  for (std::size_t index = 0; index < signals.size(); ++index) {
    ::sigaction(signals[index], &before_[index], nullptr);
  }
  ::sem_post(&wake);
  relay_.join();
}

int Interruption::exit_code() const {
  return caught == 0 ? 0 : 128 + caught;
}

}  // namespace ferry::cli
