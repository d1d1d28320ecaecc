# Always compiled, so that they can't rot; linked with libFuzzer by tests/fuzz/run.
option(IDMINT_FUZZ "Link the fuzz targets with libFuzzer" OFF)

foreach(target config layouts network replies requests state texts)
  if(IDMINT_FUZZ)
    add_executable(fuzz_${target} ${target}.cpp)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${target} OBJECT ${target}.cpp)
  endif()
endforeach()

target_link_libraries(fuzz_config PRIVATE idmint_config idmint_core)
target_link_libraries(fuzz_layouts PRIVATE idmint_protocol)
target_link_libraries(fuzz_network PRIVATE idmint_server)
target_link_libraries(fuzz_replies PRIVATE idmint_protocol)
target_link_libraries(fuzz_requests PRIVATE idmint_server idmint_fakes)
target_link_libraries(fuzz_state PRIVATE idmint_config idmint_disk Boost::headers)
target_link_libraries(fuzz_texts PRIVATE idmint_cli_commands)
