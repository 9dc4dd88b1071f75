if(TARGET ferry::redis)
  ferry_add_bench(redis SOURCES main.cpp LIBRARIES ferry::redis PkgConfig::ferry_redis BROKER redis)
endif()
