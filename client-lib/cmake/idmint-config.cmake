include("${CMAKE_CURRENT_LIST_DIR}/idmint-targets.cmake")
