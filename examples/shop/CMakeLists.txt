if(NOT TARGET ferry::sql_sqlite OR NOT TARGET ferry::sqlite)
  return()
endif()

find_package(Boost 1.81 REQUIRED COMPONENTS url)

add_executable(shop_api api.cpp http.cpp)
target_link_libraries(shop_api PRIVATE Boost::url)
add_executable(shop_billing billing.cpp)
add_executable(shop_audit audit.cpp)

foreach(service shop_api shop_billing shop_audit)
  ferry_configure_target(${service})
  target_link_libraries(${service} PRIVATE ferry::ferry ferry::sql_sqlite)
endforeach()
