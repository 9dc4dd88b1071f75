# The other examples need no protobuf, so only the tests insist on it.
if(FERRY_BUILD_TESTS)
  find_package(Protobuf REQUIRED)
else()
  find_package(Protobuf QUIET)
endif()
if(NOT Protobuf_FOUND OR NOT Protobuf_PROTOC_EXECUTABLE)
  return()
endif()

add_library(parcels_contract STATIC parcels.proto)
protobuf_generate(TARGET parcels_contract)
target_include_directories(parcels_contract PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(parcels_contract SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(parcels_contract PUBLIC protobuf::libprotobuf-lite)

add_executable(parcels main.cpp)
ferry_configure_target(parcels)
target_link_libraries(parcels PRIVATE parcels_contract ferry::ferry)
