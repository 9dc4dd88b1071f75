add_executable(ledger_worker worker.cpp)
ferry_configure_target(ledger_worker)
target_include_directories(ledger_worker PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ledger_worker PRIVATE ferry::ferry)

add_library(ferry_ledger STATIC audit.cpp crew.cpp ledger.cpp)
ferry_configure_target(ferry_ledger)
target_link_libraries(ferry_ledger PUBLIC ferry::ferry ferry_rig PRIVATE GTest::gtest)
target_compile_definitions(ferry_ledger PRIVATE LEDGER_WORKER="$<TARGET_FILE:ledger_worker>")
add_dependencies(ferry_ledger ledger_worker)

ferry_add_test(ledger_audit SOURCES audit_test.cpp LIBRARIES ferry_ledger)
