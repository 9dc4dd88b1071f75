find_package(Boost 1.81 REQUIRED COMPONENTS url)
find_package(OpenSSL REQUIRED)

# What the drivers of networked brokers share.
ferry_add_library(net asio.cpp url.cpp)
target_link_libraries(ferry_net PUBLIC ferry::core PRIVATE Boost::url OpenSSL::SSL)
