find_package(spdlog REQUIRED)

add_library(idmint_runtime STATIC
  driver.cpp driver_reload.cpp log.cpp log_sinks.cpp memory.cpp notice_log.cpp shared_pages.cpp systemd.cpp worker.cpp)
target_link_libraries(idmint_runtime
  PUBLIC idmint_disk idmint_stores Threads::Threads
  PRIVATE Boost::headers spdlog::spdlog)

# Asio would otherwise take its handlers' memory from aligned_alloc, which doesn't draw on the reserve of memory.cpp.
target_compile_definitions(idmint_runtime PUBLIC BOOST_ASIO_DISABLE_STD_ALIGNED_ALLOC BOOST_ASIO_DISABLE_BOOST_ALIGN)

if(IDMINT_WITH_SYSTEMD)
  pkg_check_modules(libsystemd IMPORTED_TARGET GLOBAL libsystemd)
  if(NOT libsystemd_FOUND)
    message(FATAL_ERROR "The systemd units need libsystemd. Install it, or pass -DIDMINT_WITH_SYSTEMD=OFF.")
  endif()
  set_source_files_properties(systemd.cpp PROPERTIES COMPILE_DEFINITIONS IDMINT_WITH_SYSTEMD)
  target_link_libraries(idmint_runtime PRIVATE PkgConfig::libsystemd)
endif()
