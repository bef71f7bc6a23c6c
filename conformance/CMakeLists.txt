# dmlref_add_commands(component COMMANDS names... [LIBRARIES libraries...])
# Makes the current folder a component of the dmlref program. For each name it must define
# `std::unique_ptr<Command> <name>Command()`; see command/command.h.
function(dmlref_add_commands component)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "COMMANDS;LIBRARIES")
  dmlref_add_component(${component} COLD FILES dmlref_command ${given_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY DMLREF_COMMAND_COMPONENTS ${component})
  set_property(GLOBAL APPEND PROPERTY DMLREF_COMMANDS ${given_COMMANDS})
endfunction()

dmlref_add_subdirectories(.)

get_property(components GLOBAL PROPERTY DMLREF_COMMAND_COMPONENTS)
get_property(commands GLOBAL PROPERTY DMLREF_COMMANDS)
list(TRANSFORM commands REPLACE "(.+)" "DMLREF_COMMAND(\\1)\n")
string(JOIN "" commands ${commands})
file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")

# Optimizing CLI11 would triple its compile time, and gain nothing.
add_executable(dmlref main.cpp command_line.cpp)
target_compile_options(dmlref PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-O0>)
target_include_directories(dmlref PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(dmlref PRIVATE ${components} CLI11::CLI11)
