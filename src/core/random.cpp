#include "core/random.hpp"

#include <array>
#include <cerrno>
#include <random>
#include <system_error>

#include <boost/uuid/uuid.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <pthread.h>
#include <unistd.h>

namespace ferry::core {
namespace {

/// Random bytes for the next ids, since a call to the kernel for each is a twentieth of a publish.
struct IdStock {
  std::array<boost::uuids::uuid, 16> ids;
  std::size_t left;
};
thread_local IdStock id_stock;

void restock() {
  // A forked child must not repeat its parent's ids.
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { id_stock.left = 0; });
  if (::getentropy(id_stock.ids.data(), sizeof id_stock.ids) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  id_stock.left = id_stock.ids.size();
}

}  // namespace

std::string new_id() {
  if (id_stock.left == 0) restock();
  boost::uuids::uuid& id = id_stock.ids[--id_stock.left];
  id.data[6] = (id.data[6] & 0x0FU) | 0x40U;  // Version 4.
  id.data[8] = (id.data[8] & 0x3FU) | 0x80U;  // The variant of RFC 9562.
  return boost::uuids::to_string(id);
}

double random_fraction() {
  thread_local std::minstd_rand generator(std::random_device{}());
  return std::uniform_real_distribution<double>()(generator);
}

}  // namespace ferry::core
