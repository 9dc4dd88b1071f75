if(TARGET parcels)
  ferry_add_test(example_protobuf SOURCES protobuf_test.cpp
                 LIBRARIES parcels_contract ferry::testing)
  add_dependencies(test_example_protobuf parcels)
  target_compile_definitions(test_example_protobuf PRIVATE PARCELS="$<TARGET_FILE:parcels>")
endif()

if(TARGET shop_api)
  ferry_add_test(example_shop SOURCES shop_test.cpp LIBRARIES ferry::sql_sqlite BROKERS redis)
  add_dependencies(test_example_shop shop_api shop_billing shop_audit)
  target_compile_definitions(test_example_shop PRIVATE BIN="$<TARGET_FILE_DIR:shop_api>")
endif()
