# `./dev test-compat` includes this in the release's build, which then takes a third of the time. It changes no source.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
string(REPLACE -O3 -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# These files of the release have local names that clash with another file's.
function(compile_alone)
  foreach(file protocol/base/time.cpp protocol/ids/serial_format.cpp daemon/core/counters/period_guard.cpp
               daemon/core/state/name_index.cpp daemon/server/config_changes.cpp daemon/stores/postgres.cpp)
    string(REGEX MATCH "^(protocol|daemon/[a-z]+)" folder ${file})
    set_source_files_properties(${file} DIRECTORY ${folder} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
endfunction()
cmake_language(DEFER CALL compile_alone)
