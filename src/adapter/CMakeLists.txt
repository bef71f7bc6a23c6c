# Stand-ins for the two libraries that list adapters, for a machine with no GPU to list.
foreach(name dxcore dxgi)
  dmlref_add_public_library(dmlref_${name} ${name}.cpp $<$<BOOL:${WIN32}>:${CMAKE_CURRENT_SOURCE_DIR}/${name}.def>)
  set_target_properties(dmlref_${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name})
  target_link_libraries(dmlref_${name} PRIVATE dmlref_com)
endforeach()
# This import also puts our dxcore.dll in the process before ONNX Runtime looks for one in the system folder.
target_link_libraries(dmlref_dxgi PRIVATE dmlref_dxcore)
if(WIN32)
  return()
endif()

# The names under which a Windows program asks for what is in dmlref/porting.h.
set(DMLREF_PORTING_DIR ${PROJECT_BINARY_DIR}/porting CACHE INTERNAL "")
foreach(name windows Windows initguid wrl d3d12 dxgi dxgi1_2 dxgi1_3 dxgi1_4 dxgi1_5 dxgi1_6 dxgidebug wil/result
    wil/resource)
  file(CONFIGURE OUTPUT ${DMLREF_PORTING_DIR}/${name}.h CONTENT "#include <dmlref/porting.h>\n")
endforeach()
add_library(dmlref_porting INTERFACE)
set_target_properties(dmlref_porting PROPERTIES EXPORT_NAME porting)
target_include_directories(dmlref_porting INTERFACE $<BUILD_INTERFACE:${DMLREF_PORTING_DIR}>
  $<INSTALL_INTERFACE:include/dmlref/porting>)
target_link_libraries(dmlref_porting INTERFACE directml d3d12 dmlref_dxgi dmlref_dxcore)
add_library(dmlref::porting ALIAS dmlref_porting)
