ferry_add_driver(nats PACKAGES libnats LIBRARIES ferry::net
  SOURCES client.cpp consumer.cpp cursor.cpp dial.cpp driver.cpp jetstream.cpp layout.cpp
          marks.cpp options.cpp prod.cpp puller.cpp reply_queue.cpp scheduler.cpp sender.cpp wire.cpp)
