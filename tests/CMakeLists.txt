add_subdirectory(integration/programs)
add_subdirectory(simulation)
add_subdirectory(unit)
