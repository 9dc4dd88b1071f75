find_package(Threads REQUIRED)

add_library(ferry_rig STATIC broker.cpp eventually.cpp process.cpp proxy.cpp scratch.cpp socket.cpp)
ferry_configure_target(ferry_rig)
target_include_directories(ferry_rig PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ferry_rig PUBLIC Threads::Threads PRIVATE GTest::gtest)
target_compile_definitions(ferry_rig PRIVATE FERRY_DEV_SCRIPT="${PROJECT_SOURCE_DIR}/dev")

ferry_add_test(rig SOURCES rig_test.cpp SANITIZE)
ferry_add_test(rig_broker SOURCES broker_test.cpp BROKERS redis)
