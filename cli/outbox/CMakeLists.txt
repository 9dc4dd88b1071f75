target_sources(ferry_cli PRIVATE outbox.cpp)
target_link_libraries(ferry_cli PRIVATE ferry::outbox)

foreach(client sqlite postgres)
  if(TARGET ferry::sql_${client})
    string(TOUPPER ${client} upper_case)
    target_link_libraries(ferry_cli PRIVATE ferry::sql_${client})
    set_property(SOURCE outbox.cpp TARGET_DIRECTORY ferry_cli
                 APPEND PROPERTY COMPILE_DEFINITIONS FERRY_WITH_SQL_${upper_case})
  endif()
endforeach()
