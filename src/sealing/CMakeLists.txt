find_package(OpenSSL 3 REQUIRED)

ferry_add_library(sealing contents.cpp frame.cpp keys.cpp sealer.cpp)
target_link_libraries(ferry_sealing PUBLIC ferry::core PRIVATE OpenSSL::Crypto simdjson::simdjson)
