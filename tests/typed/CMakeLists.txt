ferry_add_test(typed
  SOURCES composition_test.cpp handler_test.cpp parts.cpp publisher_test.cpp scope_test.cpp
  LIBRARIES ferry::core ferry::testing)
ferry_add_test(coroutines SANITIZE SOURCES coroutine_test.cpp LIBRARIES ferry::core ferry::testing)

# TSan cannot see the fences in Asio's reference counts. This picks counts that need none.
if(CMAKE_CXX_FLAGS_DEBUG MATCHES "sanitize=thread")
  target_compile_definitions(test_coroutines PRIVATE BOOST_ASIO_DISABLE_STD_ATOMIC)
endif()
