ferry_add_test(net SOURCES url_test.cpp stream_test.cpp LIBRARIES ferry::net SANITIZE)
add_subdirectory(client)
