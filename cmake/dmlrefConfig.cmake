# Provides dmlref::directml, dmlref::d3d12, dmlref::oracle and the program dmlref::dmlref.
find_path(DMLREF_DIRECTX_HEADERS directx/d3d12.h)
if(NOT DMLREF_DIRECTX_HEADERS)
  set(dmlref_FOUND FALSE)
  set(dmlref_NOT_FOUND_MESSAGE "dmlref's headers need DirectX-Headers (on Debian and Ubuntu: directx-headers-dev)")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/dmlrefTargets.cmake)
set_property(TARGET dmlref::dmlref_directx_headers PROPERTY INTERFACE_INCLUDE_DIRECTORIES
  ${DMLREF_DIRECTX_HEADERS} ${DMLREF_DIRECTX_HEADERS}/directx ${DMLREF_DIRECTX_HEADERS}/wsl/stubs)
