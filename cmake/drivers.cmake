find_package(PkgConfig REQUIRED)

# ferry_add_driver(<name> PACKAGES <pkg-config name>... SOURCES <file>... [LIBRARIES <target>...])
#
# Adds ferry::<name> if FERRY_DRIVERS asks for it. Its client library is the target
# PkgConfig::ferry_<name>, which tests and benchmarks may link too.
function(ferry_add_driver name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PACKAGES;SOURCES;LIBRARIES")
  if(NOT FERRY_DRIVERS STREQUAL "auto" AND NOT name IN_LIST FERRY_DRIVERS)
    return()
  endif()

  if(arg_PACKAGES)
    pkg_check_modules(ferry_${name} QUIET IMPORTED_TARGET GLOBAL ${arg_PACKAGES})
    if(NOT ferry_${name}_FOUND)
      list(JOIN arg_PACKAGES ", " packages)
      if(FERRY_DRIVERS STREQUAL "auto")
        message(STATUS "Leaving out the ${name} driver, which needs ${packages}")
        return()
      endif()
      message(FATAL_ERROR "The ${name} driver needs ${packages}, which pkg-config cannot find. "
                          "Install the development files, or take ${name} out of FERRY_DRIVERS.")
    endif()
    list(APPEND arg_LIBRARIES PkgConfig::ferry_${name})
  endif()

  ferry_add_library(${name} ${arg_SOURCES})
  target_link_libraries(ferry_${name} PUBLIC ferry::core PRIVATE ${arg_LIBRARIES})
  set_target_properties(ferry_${name} PROPERTIES FERRY_PACKAGES "${arg_PACKAGES}")
  set_property(GLOBAL APPEND PROPERTY FERRY_BUILT_DRIVERS ${name})
endfunction()

# Refuses a name in FERRY_DRIVERS that no driver answered to.
function(ferry_check_requested_drivers)
  get_property(built GLOBAL PROPERTY FERRY_BUILT_DRIVERS)
  set(unknown ${FERRY_DRIVERS})
  list(REMOVE_ITEM unknown auto memory ${built})
  if(unknown)
    message(FATAL_ERROR "FERRY_DRIVERS names no driver of Ferry's: ${unknown}. "
                        "Use auto, or names from src/drivers separated by semicolons.")
  endif()
endfunction()
