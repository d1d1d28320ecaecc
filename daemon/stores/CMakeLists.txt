option(IDMINT_WITH_REDIS "Build the Redis store (hiredis)" ON)
option(IDMINT_WITH_MYSQL "Build the MySQL and MariaDB store (libmariadb)" ON)
option(IDMINT_WITH_POSTGRES "Build the PostgreSQL store (libpq)" ON)
option(IDMINT_WITH_ETCD "Build the etcd store (libcurl)" ON)

add_library(idmint_stores STATIC addresses.cpp sql_store.cpp store.cpp)
target_link_libraries(idmint_stores PUBLIC idmint_protocol nlohmann_json::nlohmann_json PRIVATE Boost::headers)
# Each store is a batch of its own, so that the client libraries' headers never meet.
set_target_properties(idmint_stores PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(addresses.cpp sql_store.cpp store.cpp PROPERTIES UNITY_GROUP common)

# The daemon makes its tables with the very text that is shipped for admins.
foreach(dialect mysql postgres)
  file(READ ${PROJECT_SOURCE_DIR}/config/${dialect}.sql ${dialect}_sql)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/config/${dialect}.sql)
endforeach()
configure_file(shipped_sql.hpp.in generated/shipped_sql.hpp @ONLY)
target_include_directories(idmint_stores SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# The store is NAME.cpp, and any NAME_*.cpp.
function(idmint_add_store name package)
  string(TOUPPER ${name} upper)
  if(NOT IDMINT_WITH_${upper})
    return()
  endif()
  pkg_check_modules(${name} IMPORTED_TARGET GLOBAL ${package})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "The ${name} store needs ${package}. Install it, or pass -DIDMINT_WITH_${upper}=OFF.")
  endif()
  file(GLOB sources ${name}.cpp ${name}_*.cpp)
  target_sources(idmint_stores PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
  target_compile_definitions(idmint_stores PRIVATE IDMINT_WITH_${upper})
  target_link_libraries(idmint_stores PRIVATE PkgConfig::${name} ${ARGN})
endfunction()

idmint_add_store(redis hiredis)
idmint_add_store(mysql libmariadb)
idmint_add_store(postgres libpq>=14)
idmint_add_store(etcd libcurl nlohmann_json::nlohmann_json)

if(IDMINT_WITH_REDIS)
  pkg_check_modules(hiredis_ssl QUIET IMPORTED_TARGET GLOBAL hiredis_ssl)
  if(hiredis_ssl_FOUND)
    find_package(OpenSSL REQUIRED)
    target_compile_definitions(idmint_stores PRIVATE IDMINT_WITH_REDIS_TLS)
    target_link_libraries(idmint_stores PRIVATE PkgConfig::hiredis_ssl OpenSSL::SSL)
  endif()
endif()

# With libmariadb 3.4 the daemon has to check the server's certificate itself, and one that is built with Debian 12's
# version may be run with that.
if(IDMINT_WITH_MYSQL AND mysql_VERSION VERSION_GREATER_EQUAL 3.3.5)
  find_package(OpenSSL 3 REQUIRED)
  target_compile_definitions(idmint_stores PRIVATE IDMINT_CHECK_MYSQL_CERTIFICATE)
  target_link_libraries(idmint_stores PRIVATE OpenSSL::SSL)
endif()
