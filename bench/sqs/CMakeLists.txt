if(TARGET ferry::sqs)
  ferry_add_bench(sqs SOURCES sqs.cpp BROKER sqs
                  LIBRARIES ferry::sqs PkgConfig::ferry_sqs)
endif()
