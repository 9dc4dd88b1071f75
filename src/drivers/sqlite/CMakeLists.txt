ferry_add_driver(sqlite
  PACKAGES sqlite3
  SOURCES database.cpp directory.cpp driver.cpp feed.cpp inspect.cpp options.cpp publish_queue.cpp
          rows.cpp schema.cpp store.cpp writer.cpp
  LIBRARIES ferry::net)
