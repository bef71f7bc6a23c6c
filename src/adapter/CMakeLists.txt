# Stand-ins for the two Windows libraries that list adapters, for a machine with no GPU to list.
if(NOT WIN32)
  return()
endif()

foreach(name dxcore dxgi)
  add_library(dmlref_${name} SHARED ${name}.cpp ${name}.def)
  set_target_properties(dmlref_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(dmlref_${name} PRIVATE dmlref_com)
endforeach()
# This import also puts our dxcore.dll in the process before ONNX Runtime looks for one in the system folder.
target_link_libraries(dmlref_dxgi PRIVATE dmlref_dxcore)
