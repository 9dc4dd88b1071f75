if(TARGET ferry::sqlite)
  ferry_add_bench(sqlite SOURCES baseline.cpp main.cpp
                  LIBRARIES ferry::sqlite PkgConfig::ferry_sqlite)
endif()
