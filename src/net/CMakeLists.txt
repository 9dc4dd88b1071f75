find_package(Boost 1.81 REQUIRED COMPONENTS url)
find_package(OpenSSL REQUIRED)

# What the drivers of networked brokers share.
ferry_add_library(net asio.cpp url.cpp)
target_link_libraries(ferry_net PUBLIC ferry::core PRIVATE Boost::url OpenSSL::SSL)

# GCC warns that TSan cannot see Asio's fences. That could only make it report more, never less.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_FLAGS_DEBUG MATCHES "sanitize=thread")
  target_compile_options(ferry_net PRIVATE -Wno-tsan)
endif()

add_subdirectory(client)
