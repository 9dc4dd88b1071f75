ferry_add_test(policy SOURCES policy_test.cpp LIBRARIES ferry::core)
