find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_executable(ferry_cli
  arguments.cpp declare.cpp json.cpp main.cpp streams.cpp target.cpp values.cpp
  dlq/format.cpp dlq/list.cpp
  publish/file.cpp publish/json_lines.cpp publish/line_reader.cpp publish/pipeline.cpp
  publish/publish.cpp
  work/child.cpp work/command_handler.cpp work/environment.cpp work/work.cpp)
ferry_configure_target(ferry_cli)
set_target_properties(ferry_cli PROPERTIES OUTPUT_NAME ferry)
target_include_directories(ferry_cli PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_cli PRIVATE ferry::ferry CLI11::CLI11 fmt::fmt OpenSSL::Crypto)
set_source_files_properties(arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS FERRY_VERSION="${PROJECT_VERSION}")
