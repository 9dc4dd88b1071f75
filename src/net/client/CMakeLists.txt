target_sources(ferry_net PRIVATE
  attachment.cpp gate.cpp loop_driver.cpp publications.cpp reactor.cpp)
