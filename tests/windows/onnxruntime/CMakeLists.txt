# Only the header is needed: the runner loads onnxruntime.dll when it starts.
find_path(DMLREF_ONNXRUNTIME_HEADERS onnxruntime_c_api.h NO_CMAKE_FIND_ROOT_PATH NO_DEFAULT_PATH
  PATHS $ENV{DMLREF_ONNX_PREFIX}/include PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(DMLREF_ONNXRUNTIME_HEADERS)
  add_executable(onnxruntime_runner runner.cpp)
  target_include_directories(onnxruntime_runner SYSTEM PRIVATE ${DMLREF_ONNXRUNTIME_HEADERS})
  target_link_libraries(onnxruntime_runner PRIVATE nlohmann_json::nlohmann_json)
endif()
