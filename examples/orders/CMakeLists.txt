add_executable(orders main.cpp)
ferry_configure_target(orders)
target_link_libraries(orders PRIVATE ferry::ferry)
