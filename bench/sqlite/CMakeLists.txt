if(TARGET ferry::sqlite)
  ferry_add_bench(sqlite SOURCES main.cpp raw.cpp
                  LIBRARIES ferry::sqlite PkgConfig::ferry_sqlite)
endif()
