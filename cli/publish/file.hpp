#pragma once

#include "publish/request.hpp"
#include "target.hpp"

namespace ferry::cli {

/// Publishes each line of `request.file`, and says what was published however it ends.
int publish_file(const Target& target, const PublishRequest& request);

}  // namespace ferry::cli
