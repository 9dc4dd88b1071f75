if(NOT TARGET ferry::sql_sqlite OR NOT TARGET ferry::sql_postgres)
  return()
endif()

add_library(outbox_databases STATIC databases.cpp)
ferry_configure_target(outbox_databases)
target_link_libraries(outbox_databases PUBLIC ferry::sql_sqlite ferry::sql_postgres)
target_include_directories(outbox_databases PUBLIC ${PROJECT_SOURCE_DIR}/tests)

# These cases run on each database, beside those that are its own.
add_library(outbox_cases OBJECT relay_test.cpp transaction_test.cpp)
ferry_configure_target(outbox_cases)
target_link_libraries(outbox_cases PUBLIC outbox_databases ferry::testing GTest::gmock)
if(TARGET ferry_cli)
  target_sources(outbox_cases PRIVATE tool_test.cpp)
  target_compile_definitions(outbox_cases PRIVATE FERRY_TOOL="$<TARGET_FILE:ferry_cli>")
  add_dependencies(outbox_cases ferry_cli)
endif()

ferry_add_test(outbox_sqlite SOURCES sqlite_test.cpp SANITIZE
               LIBRARIES outbox_cases PkgConfig::ferry_sql_sqlite)
ferry_add_test(outbox_postgres SOURCES postgres_test.cpp BROKERS postgres
               LIBRARIES outbox_cases PkgConfig::ferry_sql_postgres)

if(TARGET ferry::sqlite)
  add_executable(payments_process payments_process.cpp)
  ferry_configure_target(payments_process)
  target_link_libraries(payments_process PRIVATE outbox_databases ferry::sqlite)

  ferry_add_test(outbox_payments SOURCES payments_test.cpp BROKERS postgres TIMEOUT 900
                 LIBRARIES outbox_databases ferry::sqlite)
  add_dependencies(test_outbox_payments payments_process)
  target_compile_definitions(test_outbox_payments PRIVATE
    PAYMENTS_PROCESS="$<TARGET_FILE:payments_process>")
endif()
