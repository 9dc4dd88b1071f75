#include "core/random.hpp"

#include <random>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

namespace ferry::core {

std::string new_id() {
  // It asks the kernel each time, so a forked child never repeats its parent's ids.
  return boost::uuids::to_string(boost::uuids::random_generator_pure()());
}

double random_fraction() {
  thread_local std::minstd_rand generator(std::random_device{}());
  return std::uniform_real_distribution<double>()(generator);
}

}  // namespace ferry::core
