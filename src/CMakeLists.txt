find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

# The engine, the codec and the memory driver. Their folders add their own sources.
ferry_add_library(core
  core/base64.cpp core/duration.cpp core/file.cpp
  core/driver.cpp core/environment.cpp core/errors.cpp core/headers.cpp core/log.cpp core/random.cpp
  core/header_bytes.cpp core/real_clock.cpp core/text.cpp core/wire.cpp)
target_link_libraries(ferry_core
  PUBLIC Boost::headers nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE fmt::fmt spdlog::spdlog)

foreach(folder policy engine codec typed net dead_letters requests identity sealing bindings
               outbox telemetry testing conformance)
  ferry_add_folder(${folder})
endforeach()
ferry_add_folders_in(drivers)
add_subdirectory(urls)
