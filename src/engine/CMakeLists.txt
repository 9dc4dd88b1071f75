target_sources(ferry_core PRIVATE
  app.cpp attempts.cpp conclusion.cpp connection.cpp consumer.cpp consumer_lifecycle.cpp
  consumer_permits.cpp flow.cpp flow_settling.cpp flow_starting.cpp flow_trials.cpp gate.cpp
  gatherings.cpp job.cpp lanes.cpp message.cpp publish_batch.cpp publish_desk.cpp reading.cpp
  replies.cpp run.cpp scope.cpp service.cpp session.cpp session_publishing.cpp signals.cpp
  workers.cpp)
