if(TARGET ferry::kafka)
  ferry_add_bench(kafka SOURCES main.cpp raw.cpp BROKER kafka
                  LIBRARIES ferry::kafka PkgConfig::ferry_kafka)
endif()
