add_library(idmint_client_objects OBJECT
  src/api.cpp src/borrowed_loan.cpp src/connection.cpp src/dial.cpp src/fetch.cpp src/handle.cpp src/supply.cpp)
set_target_properties(idmint_client_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(idmint_client_objects PRIVATE include)
target_compile_options(idmint_client_objects PRIVATE -fno-plt)  # saves a jump on each call of clock_gettime

set(objects $<TARGET_OBJECTS:idmint_client_objects> $<TARGET_OBJECTS:idmint_protocol_objects>)
add_library(idmint_shared SHARED ${objects})
add_library(idmint_static STATIC ${objects})
add_library(idmint::idmint ALIAS idmint_shared)
add_library(idmint::static ALIAS idmint_static)

foreach(library idmint_shared idmint_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME idmint)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
set_target_properties(idmint_shared PROPERTIES
  EXPORT_NAME idmint VERSION 1.1.0 SOVERSION 1 LINK_DEPENDS ${exports})
target_link_options(idmint_shared PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed
                    LINKER:--gc-sections)
set_target_properties(idmint_static PROPERTIES EXPORT_NAME static)
target_link_libraries(idmint_static INTERFACE $<$<LINK_LANGUAGE:C>:stdc++>)

# A project that takes this one in with FetchContent decides for itself what it installs.
if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS idmint_shared idmint_static EXPORT idmint)
  install(DIRECTORY include/idmint TYPE INCLUDE)

  include(CMakePackageConfigHelpers)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/idmint)
  write_basic_package_version_file(idmint-config-version.cmake COMPATIBILITY SameMajorVersion)
  install(EXPORT idmint NAMESPACE idmint:: FILE idmint-targets.cmake DESTINATION ${package_dir})
  install(FILES cmake/idmint-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/idmint-config-version.cmake
          DESTINATION ${package_dir})
  idmint_install_template(cmake/idmint.pc.in ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
