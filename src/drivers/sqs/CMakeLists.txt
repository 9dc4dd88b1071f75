ferry_add_driver(sqs PACKAGES libcurl libcrypto LIBRARIES ferry::net SOURCES
  batcher.cpp bytes.cpp client.cpp crash_marks.cpp credential_cache.cpp credential_process.cpp
  credential_sources.cpp cursor.cpp driver.cpp holdings.cpp loop.cpp message_format.cpp profile.cpp
  protocol.cpp queues.cpp receive_planner.cpp receiving.cpp settings.cpp settling.cpp)
