#include "api/desc_conversion.h"
#include "checks.h"

#include <cfenv>
#include <thread>

namespace dmlref::test {
namespace {

bool supports(Session& session, UINT type) {
    DML_FEATURE_DATA_TENSOR_DATA_TYPE_SUPPORT answer{2};
    REQUIRE(session.dml->CheckFeatureSupport(DML_FEATURE_TENSOR_DATA_TYPE_SUPPORT, sizeof(type), &type, sizeof(answer),
                                             &answer) == S_OK);
    REQUIRE(answer.IsSupported < 2);
    return answer.IsSupported != 0;
}

UINT highestOf(Session& session, const std::vector<DML_FEATURE_LEVEL>& levels) {
    const DML_FEATURE_QUERY_FEATURE_LEVELS query{static_cast<UINT>(levels.size()), levels.data()};
    DML_FEATURE_DATA_FEATURE_LEVELS answer{};
    session.dml->CheckFeatureSupport(DML_FEATURE_FEATURE_LEVELS, sizeof(query), &query, sizeof(answer), &answer);
    return answer.MaxSupportedFeatureLevel;
}

HRESULT createDevice(Session& session, UINT level = DML_FEATURE_LEVEL_1_0) {
    ComPtr<IDMLDevice> device;
    return DMLCreateDevice1(session.d3d12.Get(), DML_CREATE_DEVICE_FLAG_NONE, static_cast<DML_FEATURE_LEVEL>(level),
                            IID_PPV_ARGS(&device));
}

template <typename... Interfaces>
int interfacesOf(IUnknown* object) {
    return ((com::query<Interfaces>(object) != nullptr) + ...);
}

TEST_CASE("a device is created, or the reason is given") {
    Session session;
    CHECK(createDevice(session, DML_FEATURE_LEVEL_6_4) == S_OK);
    CHECK(DMLCreateDevice(session.d3d12.Get(), DML_CREATE_DEVICE_FLAG_NONE, __uuidof(IDMLDevice), nullptr) == S_FALSE);
    checkSilence();
    CHECK(createDevice(session, 0x7000) == DXGI_ERROR_UNSUPPORTED);
    checkMessage({"DMLCreateDevice1", "minimumFeatureLevel is 7_0", "6_4"});
    void* object = &session;
    CHECK(DMLCreateDevice(nullptr, DML_CREATE_DEVICE_FLAG_NONE, __uuidof(IDMLDevice), &object) == E_INVALIDARG);
    CHECK(object == nullptr);
    checkMessage({"d3d12Device is null"});
    CHECK(DMLCreateDevice(session.d3d12.Get(), DML_CREATE_DEVICE_FLAG_NONE, __uuidof(IDMLOperator), &object) ==
          E_NOINTERFACE);
    checkMessage({"26caae7a-3081-4633-9581-226fbe57695d"});
}

TEST_CASE("an unknown value of an environment variable is an error") {
    Session session;
    for (const char* name : {"DMLREF_THREADS", "DMLREF_SIMD", "DMLREF_PRECISION", "DMLREF_DEBUG",
                             "DMLREF_FEATURE_LEVEL", "DMLREF_CAPTURE_LIMIT_MB", "DMLREF_CAPTURE_MODE"}) {
        const ScopedVariable variable(name, "12x");
        CHECK(createDevice(session) == E_INVALIDARG);
        checkMessage({name, "\"12x\"", "it must be"});
    }
}

TEST_CASE("objects have their own interfaces and no others") {
    Session session;
    const auto op = session.create(addDesc());
    const Compiled compiled = session.compile(addDesc());
    const auto initializer = session.initializerOf(compiled);
    const Table table = session.table(compiled.Get());
    CHECK(interfacesOf<IUnknown, IDMLObject, IDMLDevice, IDMLDevice1, IDMLDebugDevice>(session.dml.Get()) == 5);
    CHECK(interfacesOf<IDMLDebugDevice, IDMLDeviceChild>(Session(DML_CREATE_DEVICE_FLAG_NONE).dml.Get()) == 0);
    CHECK(com::query<IUnknown>(com::query<IDMLDebugDevice>(session.dml.Get()).Get()) ==
          com::query<IUnknown>(session.dml.Get()));
    for (IDMLDeviceChild* child : std::initializer_list<IDMLDeviceChild*>{op.Get(), compiled.Get(), initializer.Get(),
                                                                          table.Get(), session.recorder.Get()}) {
        const bool isDispatchable = child == compiled.Get() || child == initializer.Get();
        CHECK(interfacesOf<IUnknown, IDMLObject, IDMLDeviceChild>(child) == 3);
        CHECK(interfacesOf<IDMLPageable, IDMLDispatchable>(child) == (isDispatchable ? 2 : 0));
        CHECK(interfacesOf<IDMLDevice, IDMLOperator, IDMLCompiledOperator, IDMLOperatorInitializer, IDMLBindingTable,
                           IDMLCommandRecorder>(child) == 1);
        ComPtr<IDMLDevice1> device;
        CHECK(child->GetDevice(IID_PPV_ARGS(&device)) == S_OK);
        CHECK(device == session.dml);
    }
    ComPtr<IUnknown> parent;
    CHECK(session.dml->GetParentDevice(IID_PPV_ARGS(&parent)) == S_OK);
    CHECK(parent == com::query<IUnknown>(session.d3d12.Get()));
}

TEST_CASE("children keep their device alive, and nothing else holds a reference") {
    ComPtr<ID3D12Device> d3d12;
    Compiled op;
    {
        Session session;
        d3d12 = session.d3d12;
        op = session.prepare(addDesc());
        const Resource buffer = session.buffer(16, nullptr, false);
        const Table table = session.table(op, {buffer, buffer}, {buffer});
        session.record(op.Get(), table);
        CHECK(referencesTo(buffer.Get()) == 1);
        CHECK(session.flush() == S_OK);
    }
    CHECK(referencesTo(op.Get()) == 1);
    ComPtr<IDMLDevice> device;
    REQUIRE(op->GetDevice(IID_PPV_ARGS(&device)) == S_OK);
    CHECK(referencesTo(device.Get()) == 2);
    op.Reset();
    CHECK(device.Detach()->Release() == 0);
    CHECK(d3d12.Detach()->Release() == 0);
}

TEST_CASE("private data is copied, and its interfaces are released with the object") {
    Session session;
    ComPtr<IDMLOperator> op = session.create(addDesc());
    const GUID key{1};
    const GUID otherKey{2};
    const UINT stored = 42;
    UINT read = 0;
    UINT size = sizeof(read);
    CHECK(op->GetPrivateData(key, &size, &read) == DXGI_ERROR_NOT_FOUND);
    CHECK(op->SetPrivateData(key, sizeof(stored), &stored) == S_OK);
    CHECK(op->GetPrivateData(key, &size, nullptr) == S_OK);
    CHECK(op->GetPrivateData(key, &size, &read) == S_OK);
    CHECK(read == stored);
    const Resource attached = session.buffer(4, nullptr, false);
    CHECK(op->SetPrivateDataInterface(otherKey, attached.Get()) == S_OK);
    CHECK(referencesTo(attached.Get()) == 2);
    op.Reset();
    CHECK(referencesTo(attached.Get()) == 1);
}

TEST_CASE("feature queries") {
    Session session;
    for (UINT type = 0; type <= 14; ++type) {
        CHECK(supports(session, type) == (type >= 1 && type <= 13));
    }
    CHECK(highestOf(session, {DML_FEATURE_LEVEL_5_0, DML_FEATURE_LEVEL_6_4, static_cast<DML_FEATURE_LEVEL>(0x7000)}) ==
          0x6400);
    CHECK(highestOf(session, {DML_FEATURE_LEVEL_2_1, DML_FEATURE_LEVEL_1_0}) == 0x2100);
    UINT64 data = 1;
    CHECK(session.dml->CheckFeatureSupport(DML_FEATURE_TENSOR_DATA_TYPE_SUPPORT, 8, &data, 4, &data) == E_INVALIDARG);
    checkMessage({"featureQueryDataSize is 8", "must be 4"});
}

TEST_CASE("a desc is copied deeply") {
    Session session;
    UINT sizes[] = {4};
    DML_BUFFER_TENSOR_DESC layout{DML_TENSOR_DATA_TYPE_FLOAT32, DML_TENSOR_FLAG_NONE, 1, sizes, nullptr, 16, 0};
    const DML_TENSOR_DESC tensor{DML_TENSOR_TYPE_BUFFER, &layout};
    DML_ACTIVATION_LINEAR_OPERATOR_DESC linear{nullptr, nullptr, 2, 1};
    const DML_OPERATOR_DESC activation{DML_OPERATOR_ACTIVATION_LINEAR, &linear};
    const DML_ELEMENT_WISE_ADD1_OPERATOR_DESC add{&tensor, &tensor, &tensor, &activation};
    const DML_OPERATOR_DESC desc{DML_OPERATOR_ELEMENT_WISE_ADD1, &add};
    ComPtr<IDMLOperator> op;
    REQUIRE(session.dml->CreateOperator(&desc, IID_PPV_ARGS(&op)) == S_OK);
    sizes[0] = 1;
    layout = {};
    linear = {};
    Compiled compiled;
    REQUIRE(session.dml->CompileOperator(op.Get(), DML_EXECUTION_FLAG_NONE, IID_PPV_ARGS(&compiled)) == S_OK);
    op.Reset();
    session.initialize(compiled);
    const Resource values = session.bufferOf({1, 2, 3, 4});
    CHECK(session.run(compiled, {values, values}, {values}) == S_OK);
    CHECK(floatsOf(values) == Floats{5, 9, 13, 17});
}

TEST_CASE("a refusal names the operator, the field, its value and the rule, and leaves the device usable") {
    Session session;
    OperatorDesc desc = addDesc();
    desc["BTensor"].tensors = {floatTensor({5})};
    ComPtr<IDMLOperator> op;
    CHECK(session.tryCreate(desc, op) == E_INVALIDARG);
    checkMessage({"CreateOperator: DML_OPERATOR_ELEMENT_WISE_ADD: BTensor.Sizes is [5]: it must equal ATensor.Sizes"});
    CHECK(session.dml->CreateOperator(nullptr, IID_PPV_ARGS(&op)) == E_INVALIDARG);
    checkMessage({"desc is null"});
    CHECK(session.dml->CreateOperator(ApiDesc(addDesc()).get(), __uuidof(IDMLOperator), nullptr) == S_FALSE);
    com::query<IDMLDebugDevice>(session.dml.Get())->SetMuteDebugOutput(TRUE);
    CHECK(session.tryCreate(desc, op) == E_INVALIDARG);
    checkSilence();
    CHECK(session.dml->GetDeviceRemovedReason() == S_OK);
}

TEST_CASE("objects of different devices do not mix") {
    Session session;
    Session other;
    Compiled compiled;
    CHECK(session.dml->CompileOperator(other.create(addDesc()).Get(), DML_EXECUTION_FLAG_NONE,
                                       IID_PPV_ARGS(&compiled)) == E_INVALIDARG);
    checkMessage({"op is an object of another DirectML device"});
    compiled = other.prepare(addDesc());
    IDMLPageable* const pageable = compiled.Get();
    CHECK(other.dml->Evict(1, &pageable) == S_OK);
    CHECK(other.dml->MakeResident(1, &pageable) == S_OK);
    CHECK(session.dml->Evict(1, &pageable) == E_INVALIDARG);
    CHECK_THROWS_AS(session.initializerOf(compiled), com::Error);
    session.record(compiled.Get(), other.table(compiled.Get()));
    checkRemoved(session, {"dispatchable is an object of another DirectML device"});
    CHECK(other.dml->GetDeviceRemovedReason() == S_OK);
}

TEST_CASE("a removed device does nothing more") {
    Session session;
    const Compiled op = session.prepare(addDesc());
    const auto initializer = session.initializerOf(op);
    const Resource values = session.bufferOf({1, 2, 3, 4});
    const Table table = session.table(op, {values, values}, {values});
    session.record(op.Get(), table);
    bindInputs(table, {values});
    checkRemoved(session, {"device removed", "bindingCount is 1"});
    CHECK(session.flush() == E_INVALIDARG);
    CHECK(floatsOf(values) == Floats{1, 2, 3, 4});
    ComPtr<IDMLOperator> another;
    CHECK(session.tryCreate(addDesc(), another) == DXGI_ERROR_DEVICE_REMOVED);
    CHECK(table->Reset(nullptr) == DXGI_ERROR_DEVICE_REMOVED);
    CHECK(initializer->Reset(0, nullptr) == DXGI_ERROR_DEVICE_REMOVED);
    CHECK(session.d3d12->GetDeviceRemovedReason() == S_OK);
    CHECK(createDevice(session) == S_OK);
}

TEST_CASE("the caller's rounding mode changes no result") {
    Session session;
    const Compiled op = session.prepare(addDesc(1));
    const Resource sum = session.bufferOf({1});
    const Resource tiny = session.bufferOf({1e-10F});
    std::fesetround(FE_UPWARD);
    session.run(op, {sum, tiny}, {sum});
    CHECK(std::fegetround() == FE_UPWARD);
    std::fesetround(FE_TONEAREST);
    CHECK(floatsOf(sum) == Floats{1});
}

TEST_CASE("a capped device reports its level") {
    const ScopedVariable cap("DMLREF_FEATURE_LEVEL", "2.1");
    Session session;
    CHECK(highestOf(session, {DML_FEATURE_LEVEL_2_0, DML_FEATURE_LEVEL_2_1, DML_FEATURE_LEVEL_3_0}) == 0x2100);
    CHECK(supports(session, DML_TENSOR_DATA_TYPE_INT32));
    CHECK_FALSE(supports(session, DML_TENSOR_DATA_TYPE_INT64));
    CHECK(createDevice(session, DML_FEATURE_LEVEL_2_1) == S_OK);
    CHECK(createDevice(session, DML_FEATURE_LEVEL_3_0) == DXGI_ERROR_UNSUPPORTED);
    checkMessage({"minimumFeatureLevel is 3_0", "DMLREF_FEATURE_LEVEL", "2_1"});
}

TEST_CASE("many threads share one device") {
    constexpr int threadCount = 8;
    constexpr int rounds = 20;
    constexpr Index length = 1 << 16;
    Session main;
    const Compiled shared = main.compile(addDesc(length, true));
    const Resource persistent = main.initialize(shared, {{}, main.bufferOf(Floats(length, 1))});
    std::vector<Floats> results(threadCount);
    std::vector<std::string> messages(threadCount);
    std::vector<std::thread> threads;
    for (int thread = 0; thread < threadCount; ++thread) {
        threads.emplace_back([&, thread] {
            Session session(main.dml);
            const Resource values = session.bufferOf(Floats(length, 0));
            const Resource step = session.bufferOf(Floats(length, static_cast<float>(thread)));
            for (int round = 0; round < rounds; ++round) {
                shared->SetName(L"shared");
                session.run(session.prepare(addDesc(length)), {values, step}, {values});
                session.run(shared, {values, {}}, {values}, persistent);
            }
            results[thread] = floatsOf(values);
            messages[thread] = takeMessages();
        });
    }
    for (int thread = 0; thread < threadCount; ++thread) {
        threads[thread].join();
        CHECK(results[thread] == Floats(length, static_cast<float>(rounds * (thread + 1))));
        CHECK(messages[thread] == "");
    }
}

TEST_CASE("a refusal says when its rule is only our reading") {
    Session session;
    const auto isReading = [&](const OperatorDesc& desc) {
        ComPtr<IDMLOperator> op;
        CHECK(session.tryCreate(desc, op) == E_INVALIDARG);
        return takeMessages().find("only dmlref's reading") != std::string::npos;
    };
    OperatorDesc add = addDesc();
    add["ATensor"].tensors[0].totalBytes = 12;
    CHECK(!isReading(add));
    add["ATensor"].tensors[0].totalBytes = 18;
    CHECK(isReading(add));
    add = addDesc();
    add["OutputTensor"].tensors[0].strides = {0};
    CHECK(isReading(add));

    OperatorDesc softmax = descOf(OperatorType::ActivationSoftmax1, {floatTensor({2, 2}), floatTensor({2, 2})});
    softmax["AxisCount"].integers = {2};
    softmax["Axes"].integers = {1, 1};
    CHECK(isReading(softmax));
    softmax["Axes"].integers = {1, 2};
    CHECK(!isReading(softmax));

    CHECK(isReading(descOf(OperatorType::DiagonalMatrix1, {floatTensor({2, 2}), floatTensor({2, 3})})));
    CHECK(!isReading(descOf(OperatorType::ActivationRelu, {floatTensor({2, 2}), floatTensor({2, 3})})));
}

TEST_CASE("CONSTANT_POW takes the integers that ONNX Runtime sends, and is exact") {
    Session session;
    const TensorDesc tensor = TensorDesc::of(DataType::Int32, {3});
    OperatorDesc power = descOf(OperatorType::ElementWiseConstantPow, {tensor, tensor});
    power["Exponent"].numbers = {19};
    std::array<std::int32_t, 3> values{3, -2, 0};
    const Resource buffer = session.buffer(sizeof values, values.data());
    CHECK(session.run(session.prepare(power), {buffer}, {buffer}) == S_OK);
    std::memcpy(values.data(), dataOf(buffer), sizeof values);
    CHECK(values == std::array{1162261467, -524288, 0});
}

} // namespace
} // namespace dmlref::test
