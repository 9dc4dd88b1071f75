ferry_add_library(ferry open_driver.cpp)
target_link_libraries(ferry_ferry PUBLIC ferry::core)

get_property(drivers GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
foreach(driver IN LISTS drivers)
  string(TOUPPER ${driver} upper_case)
  target_link_libraries(ferry_ferry PUBLIC ferry::${driver})
  target_compile_definitions(ferry_ferry PRIVATE FERRY_WITH_${upper_case})
endforeach()
