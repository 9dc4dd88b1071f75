# Not under the sanitizers, which reserve more address space than any cap allows.
ferry_add_test(limits
  SOURCES files_test.cpp messages_test.cpp
  LIBRARIES ferry::bindings ferry::sealing ferry::testing ZLIB::ZLIB)

if(TARGET ferry_cli_rig)
  ferry_add_test(limits_tool SOURCES tool_test.cpp LIBRARIES ferry_cli_rig)
endif()

if(TARGET ferry::nats AND TARGET ferry::rabbitmq AND TARGET ferry::sqs)
  ferry_add_test(limits_brokers BROKERS nats rabbitmq
    SOURCES brokers_test.cpp LIBRARIES ferry::ferry)
endif()
