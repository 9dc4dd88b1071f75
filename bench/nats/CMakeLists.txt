if(TARGET ferry::nats)
  ferry_add_bench(nats SOURCES main.cpp LIBRARIES ferry::nats PkgConfig::ferry_nats BROKER nats)
endif()
