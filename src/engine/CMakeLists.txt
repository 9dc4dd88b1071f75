target_sources(ferry_core PRIVATE
  app.cpp attempts.cpp connection.cpp consumer.cpp consumer_lifecycle.cpp flow.cpp flow_settling.cpp
  gate.cpp job.cpp lanes.cpp message.cpp publish_batch.cpp publish_desk.cpp run.cpp service.cpp
  session.cpp signals.cpp workers.cpp)
