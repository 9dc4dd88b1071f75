#include "cluster.hpp"

namespace ferry::kafka {
namespace {

const conformance::Suite suite{"Kafka", [] { return target_on(std::make_shared<Cluster>()); }};

}  // namespace
}  // namespace ferry::kafka
