ferry_add_driver(kafka PACKAGES rdkafka>=2.0.2 LIBRARIES ferry::net
  SOURCES backlog.cpp client.cpp driver.cpp member.cpp offsets.cpp partition.cpp producer.cpp
          record.cpp settings.cpp subscription.cpp topics.cpp url.cpp)
