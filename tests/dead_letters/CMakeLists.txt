ferry_add_test(dead_letters SANITIZE SOURCES dead_letter_queue_test.cpp LIBRARIES ferry::sealing)
