add_library(idmint_protocol_objects OBJECT
  base/text.cpp base/time.cpp ids/kernel_random.cpp ids/layout.cpp ids/random.cpp ids/uuid.cpp wire/frame.cpp
  wire/names.cpp)
set_target_properties(idmint_protocol_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# libidmint takes the objects in; the daemon's layers link this archive.
add_library(idmint_protocol STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:idmint_protocol_objects>)
target_link_libraries(idmint_protocol INTERFACE ${CMAKE_DL_LIBS})
