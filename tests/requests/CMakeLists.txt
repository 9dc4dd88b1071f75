ferry_add_test(requests SANITIZE SOURCES request_test.cpp LIBRARIES ferry::testing)
