// An ordinary ONNX Runtime client, which knows nothing of dmlref. For each line of JSON on standard input it runs one
// model, and answers with a line on standard output. runner.py is the other end.
#include <windows.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace {

using Json = nlohmann::json;
using Path = std::filesystem::path;

/// "CPU", or "DML" with ONNX Runtime's own options for it.
Ort::SessionOptions sessionOptions(const Json& request) {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    if (request.at("provider") == "DML") {
        options.DisableMemPattern();
        options.AppendExecutionProvider("DML", request.at("provider_options"));
    }
    for (const auto& [key, value] : request.at("config").items()) {
        options.AddConfigEntry(key.c_str(), value.get<std::string>().c_str());
    }
    return options;
}

Ort::Value readTensor(const Json& description, const Path& file) {
    const std::vector<int64_t> shape = description.at("shape");
    Ort::Value tensor = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(),
                                                 description.at("type"));
    std::ifstream stream(file, std::ios::binary);
    stream.exceptions(std::ios::failbit);
    stream.read(tensor.GetTensorMutableData<char>(), static_cast<std::streamsize>(tensor.GetTensorSizeInBytes()));
    return tensor;
}

Json writeTensor(const Ort::Value& tensor, const Path& file) {
    std::ofstream(file, std::ios::binary)
        .write(tensor.GetTensorData<char>(), static_cast<std::streamsize>(tensor.GetTensorSizeInBytes()));
    const auto info = tensor.GetTensorTypeAndShapeInfo();
    return {{"type", info.GetElementType()}, {"shape", info.GetShape()}, {"file", file.filename().string()}};
}

/// Runs the session on one set of inputs, and describes the files that hold its outputs.
Json run(Ort::Session& session, const Json& inputs, const Path& folder, const std::string& prefix) {
    std::vector<const char*> inputNames;
    std::vector<Ort::Value> values;
    for (const Json& input : inputs) {
        inputNames.push_back(input.at("name").get_ref<const std::string&>().c_str());
        values.push_back(readTensor(input, folder / input.at("file").get<std::string>()));
    }
    const std::vector<std::string> names = session.GetOutputNames();
    std::vector<const char*> outputNames;
    outputNames.reserve(names.size());
    for (const std::string& name : names) {
        outputNames.push_back(name.c_str());
    }

    Json outputs = Json::array();
    for (const Ort::Value& value : session.Run(Ort::RunOptions(), inputNames.data(), values.data(), values.size(),
                                               outputNames.data(), outputNames.size())) {
        outputs.push_back(writeTensor(value, folder / (prefix + std::to_string(outputs.size()))));
    }
    return outputs;
}

Json answer(const Ort::Env& environment, const Json& request) {
    for (const auto& [name, value] : request.at("environment").items()) {
        _putenv_s(name.c_str(), value.get<std::string>().c_str());
    }
    const Path folder = request.at("folder").get<std::string>();
    try {
        Ort::Session session(environment, (folder / "model.onnx").c_str(), sessionOptions(request));
        Json runs = Json::array();
        for (const Json& inputs : request.at("runs")) {
            runs.push_back(run(session, inputs, folder, "output-" + std::to_string(runs.size()) + "-"));
        }
        return {{"runs", runs}};
    } catch (const Ort::Exception& error) {
        return {{"error", error.what()}, {"code", error.GetOrtErrorCode()}};
    }
}

} // namespace

int main() {
    const HMODULE library = LoadLibraryW(L"onnxruntime.dll");
    if (library == nullptr) {
        std::cerr << "onnxruntime.dll cannot be loaded: error " << GetLastError() << "\n";
        return 1;
    }
    const auto getApiBase = reinterpret_cast<void*>(GetProcAddress(library, "OrtGetApiBase"));
    Ort::InitApi(reinterpret_cast<decltype(&OrtGetApiBase)>(getApiBase)()->GetApi(ORT_API_VERSION));

    // What goes wrong comes back in the answers, so ONNX Runtime's log would only repeat it.
    const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
    for (std::string line; std::getline(std::cin, line);) {
        std::cout << answer(environment, Json::parse(line)).dump(-1, ' ', true, Json::error_handler_t::replace) << "\n"
                  << std::flush;
    }
}
