if(TARGET parcels)
  ferry_add_test(example_protobuf SOURCES protobuf_test.cpp
                 LIBRARIES parcels_contract ferry::testing)
  add_dependencies(test_example_protobuf parcels)
  target_compile_definitions(test_example_protobuf PRIVATE PARCELS="$<TARGET_FILE:parcels>")
endif()
