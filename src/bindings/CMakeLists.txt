find_package(tomlplusplus 3.3 REQUIRED)

ferry_add_library(bindings bindings_file.cpp)
target_link_libraries(ferry_bindings PUBLIC ferry::core PRIVATE tomlplusplus::tomlplusplus)
