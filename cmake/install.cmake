# Installs the headers, the tool, and a CMake package with a component for each library. Each
# component finds its own dependencies, so a user of one broker needs only that broker's client.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)
set(generated_dir ${PROJECT_BINARY_DIR}/package)

# Sets <out> to the call that gives a user of the package the target <dependency>.
function(ferry_call_to_find dependency out)
  if(dependency MATCHES "^ferry(::|_)(.+)")
    set(call "ferry_load_component(${CMAKE_MATCH_2})")
  elseif(dependency MATCHES "^PkgConfig::(.+)")
    get_target_property(packages ${CMAKE_MATCH_1} FERRY_PACKAGES)
    list(JOIN packages " " packages)
    set(call "ferry_find_client(${CMAKE_MATCH_1} ${packages})")
  elseif(dependency MATCHES "^Boost::(headers|boost)$")
    set(call "find_dependency(Boost 1.81)")
  elseif(dependency MATCHES "^Boost::(.+)")
    set(call "find_dependency(Boost 1.81 COMPONENTS ${CMAKE_MATCH_1})")
  elseif(dependency MATCHES "^opentelemetry-cpp::(.+)")
    set(call "find_dependency(opentelemetry-cpp CONFIG COMPONENTS ${CMAKE_MATCH_1})")
  elseif(dependency MATCHES "^(.+)::")
    set(call "find_dependency(${CMAKE_MATCH_1})")
  endif()
  set(${out} "${call}" PARENT_SCOPE)
endfunction()

# Installs a library, and ferry-<name>.cmake, which loads all that it links and then the library.
function(ferry_install_library name)
  get_property(linked TARGET ferry_${name} PROPERTY INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "[A-Za-z0-9_-]+::[A-Za-z0-9_-]+|ferry_[a-z0-9_]+" dependencies "${linked}")

  set(calls "")
  foreach(dependency IN LISTS dependencies)
    ferry_call_to_find(${dependency} call)
    list(APPEND calls "${call}")
  endforeach()
  list(REMOVE_DUPLICATES calls)
  list(APPEND calls "include(\${CMAKE_CURRENT_LIST_DIR}/ferry-${name}-targets.cmake)")
  list(JOIN calls "\n" script)
  file(WRITE ${generated_dir}/ferry-${name}.cmake "${script}\n")

  install(TARGETS ferry_${name} EXPORT ferry-${name}-targets)
  install(EXPORT ferry-${name}-targets NAMESPACE ferry:: DESTINATION ${package_dir})
  install(FILES ${generated_dir}/ferry-${name}.cmake DESTINATION ${package_dir})
endfunction()

get_property(libraries GLOBAL PROPERTY FERRY_LIBRARIES)
foreach(library IN LISTS libraries)
  ferry_install_library(${library})
endforeach()

# These need GoogleTest and OpenTelemetry, so they are loaded only on request.
set(default_components ${libraries})
list(REMOVE_ITEM default_components conformance otel)

configure_file(cmake/ferryConfig.cmake.in ${generated_dir}/ferryConfig.cmake @ONLY)
write_basic_package_version_file(${generated_dir}/ferryConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${generated_dir}/ferryConfig.cmake ${generated_dir}/ferryConfigVersion.cmake
        DESTINATION ${package_dir})
install(DIRECTORY include/ferry TYPE INCLUDE)
if(TARGET ferry_cli)
  install(TARGETS ferry_cli)
endif()
