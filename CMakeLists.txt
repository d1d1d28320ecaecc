cmake_minimum_required(VERSION 3.21)
project(idmint VERSION 0.2.0 DESCRIPTION "Unique database keys for every program on a host" LANGUAGES C CXX)

option(IDMINT_BUILD_PROGRAMS "Build idmintd and idmint; without them nothing but a compiler is needed"
       ${PROJECT_IS_TOP_LEVEL})
option(IDMINT_WITH_SYSTEMD "Support socket activation and the watchdog (libsystemd), and install the units" ON)
option(IDMINT_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(IDMINT_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  # Most of a file's compile time goes to the same templates as its neighbours', so files are compiled in batches.
  # Names that are local to a file must therefore differ within a target.
  set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile source files in batches")
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
  # -O3 takes much longer to compile. The targets that gain from it ask for it.
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
include(GNUInstallDirs)
include(client-lib/cmake/install_template.cmake)
find_package(Threads REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(IDMINT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC's optimiser raises these falsely inside std::string, std::map and std::variant.
  add_compile_options(-Wno-restrict -Wno-array-bounds -Wno-maybe-uninitialized)
endif()
if(IDMINT_WERROR)
  add_compile_options(-Werror)
endif()

if(IDMINT_BUILD_PROGRAMS)
  find_package(Boost 1.81 CONFIG REQUIRED)
  find_package(CLI11 REQUIRED)
  find_library(CSV_LIBRARY csv REQUIRED)
  find_package(date REQUIRED)
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
endif()

add_subdirectory(protocol)
add_subdirectory(client-lib)

if(IDMINT_BUILD_PROGRAMS)
  add_subdirectory(config)
  add_subdirectory(daemon)
  add_subdirectory(client-lib/cli)
  add_subdirectory(docs)
  add_subdirectory(systemd)
endif()

if(IDMINT_BUILD_TESTS)
  add_subdirectory(client-lib/examples)
  add_subdirectory(tests)
endif()
