find_package(simdjson REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)

target_sources(ferry_core PRIVATE
  body.cpp charset.cpp dynamic.cpp gzip.cpp issues.cpp json_reader.cpp json_writer.cpp
  plain_codecs.cpp)
target_link_libraries(ferry_core PRIVATE simdjson::simdjson ZLIB::ZLIB)
