ferry_add_library(outbox
  flights.cpp inbox.cpp publish.cpp relay.cpp sql.cpp store.cpp tables.cpp tools.cpp)
target_link_libraries(ferry_outbox PUBLIC ferry::core)

# Adds ferry::sql_<name>, if its client library is found.
function(ferry_add_sql_client name package)
  pkg_check_modules(ferry_sql_${name} QUIET IMPORTED_TARGET GLOBAL ${package})
  if(NOT ferry_sql_${name}_FOUND)
    message(STATUS "Leaving out ferry::sql_${name}, which needs ${package}")
    return()
  endif()
  ferry_add_library(sql_${name} ${name}.cpp)
  target_link_libraries(ferry_sql_${name} PUBLIC ferry::outbox PRIVATE PkgConfig::ferry_sql_${name})
  set_target_properties(ferry_sql_${name} PROPERTIES FERRY_PACKAGES ${package})
endfunction()

ferry_add_sql_client(sqlite sqlite3)
ferry_add_sql_client(postgres libpq)
