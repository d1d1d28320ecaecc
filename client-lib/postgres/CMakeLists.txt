find_program(PG_CONFIG pg_config REQUIRED DOC "pg_config of the PostgreSQL, 15 or later, to build the extension for")

function(ask_pg_config result option)
  execute_process(COMMAND ${PG_CONFIG} --${option} OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

ask_pg_config(headers includedir-server)
ask_pg_config(modules pkglibdir)
ask_pg_config(share sharedir)

set(POSTGRES_HEADERS_ROOT "" CACHE PATH "Where a package of the server's headers is unpacked, if it is not installed")
string(PREPEND headers "${POSTGRES_HEADERS_ROOT}")
if(NOT EXISTS ${headers}/postgres.h)
  message(FATAL_ERROR "PostgreSQL's server headers are not in ${headers}. On Debian, install postgresql-server-dev-NN.")
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(idmint_postgres MODULE errors.c functions.c handles.c)
set_target_properties(idmint_postgres PROPERTIES OUTPUT_NAME idmint PREFIX "" LINK_DEPENDS ${exports})
target_include_directories(idmint_postgres SYSTEM PRIVATE ${headers})
target_compile_definitions(idmint_postgres PRIVATE _GNU_SOURCE)
# The server's headers are written for the first three.
target_compile_options(idmint_postgres PRIVATE -fno-strict-aliasing -fwrapv -Wno-sign-conversion -fno-plt)
target_link_libraries(idmint_postgres PRIVATE idmint_static)
target_link_options(idmint_postgres PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections)

# The server's folders are outside any prefix, so only `cmake --install --component postgres` writes there.
install(TARGETS idmint_postgres LIBRARY DESTINATION ${modules} COMPONENT postgres EXCLUDE_FROM_ALL)
install(FILES idmint.control idmint--1.sql DESTINATION ${share}/extension COMPONENT postgres EXCLUDE_FROM_ALL)
