# The cases are checked with the compiler of this build, and with Clang too if it is installed.
find_program(FERRY_CLANG clang++-19)
set(compilers "\"${CMAKE_CXX_COMPILER}\"")
if(FERRY_CLANG AND NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  string(APPEND compilers ",\"${FERRY_CLANG}\"")
endif()

set(includes "$<TARGET_PROPERTY:ferry_core,INTERFACE_INCLUDE_DIRECTORIES>")
file(GENERATE OUTPUT flags.txt CONTENT "-std=c++20 \"-I$<JOIN:${includes},\" \"-I>\"\n")

ferry_add_test(compile_fail SOURCES compile_fail_test.cpp TIMEOUT 900)
target_compile_definitions(test_compile_fail PRIVATE
  "COMPILERS=${compilers}"
  CASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
  FLAGS_FILE="${CMAKE_CURRENT_BINARY_DIR}/flags.txt")
