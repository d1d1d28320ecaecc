# What libidmint uses. It needs nothing but the C and C++ runtimes. The Python and Node.js packages compile the
# same list, with no CMake.
file(STRINGS client_sources.txt client_sources)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS client_sources.txt)
add_library(idmint_protocol_objects OBJECT ${client_sources})
set_target_properties(idmint_protocol_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(idmint_protocol_objects PRIVATE -ffunction-sections -fno-plt)

# All of it, for the daemon and the CLI.
if(IDMINT_BUILD_PROGRAMS)
  add_library(idmint_protocol STATIC
    base/assert.cpp base/text.cpp base/time.cpp base/zone.cpp base/zone_rules.cpp
    ids/backfill_runs.cpp ids/layout.cpp ids/presets.cpp ids/serial_format.cpp ids/text_form.cpp
    $<TARGET_OBJECTS:idmint_protocol_objects>)
  target_link_libraries(idmint_protocol PUBLIC fmt::fmt PRIVATE date::date date::date-tz)

  add_library(idmint_metrics STATIC status/metrics.cpp)
  target_link_libraries(idmint_metrics PUBLIC idmint_protocol nlohmann_json::nlohmann_json)
endif()
