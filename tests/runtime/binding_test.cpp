#include "checks.h"

namespace dmlref::test {
namespace {

struct Adder : Session {
    using Session::Session;

    Resource a = bufferOf({1, 2, 3, 4});
    Resource b = bufferOf({10, 20, 30, 40});
    Resource sum = buffer(16);
    const Floats expected{11, 22, 33, 44};
};

TEST_CASE_FIXTURE(Adder, "work runs when the list does, after its table is gone, and again each time") {
    const Compiled op = prepare(addDesc());
    record(op, {a, b}, {a});
    CHECK(floatsOf(a) == Floats{1, 2, 3, 4});
    submit();
    wait();
    CHECK(floatsOf(a) == expected);
    CHECK(flush() == S_OK);
    CHECK(floatsOf(a) == Floats{21, 42, 63, 84});
    checkSilence();
}

TEST_CASE_FIXTURE(Adder, "volatile descriptors are read at each submission") {
    const Compiled op = prepare(addDesc(), DML_EXECUTION_FLAG_DESCRIPTORS_VOLATILE);
    const Table bindings = table(op.Get());
    record(op.Get(), bindings);
    bindInputs(bindings, {a, b});
    SUBCASE("bound after recording") {
        bindOutputs(bindings, {sum});
        submit();
        wait();
        CHECK(floatsOf(sum) == expected);
        bindInputs(bindings, {a, a});
        CHECK(flush() == S_OK);
        CHECK(floatsOf(sum) == Floats{2, 4, 6, 8});
        checkSilence();
    }
    SUBCASE("still incomplete") {
        flush();
        checkRemoved(*this, {"OutputTensor is not bound"});
    }
    SUBCASE("taken by another operator") {
        bindOutputs(bindings, {sum});
        const Compiled other = compile(addDesc(1));
        const DML_BINDING_TABLE_DESC first{op.Get(), heap->GetCPUDescriptorHandleForHeapStart(),
                                           heap->GetGPUDescriptorHandleForHeapStart(), 5};
        DML_BINDING_TABLE_DESC second = first;
        second.Dispatchable = other.Get();
        REQUIRE(flush() == S_OK);
        REQUIRE(bindings->Reset(&first) == S_OK);
        record(op.Get(), bindings);
        REQUIRE(bindings->Reset(&second) == S_OK);
        bindOutputs(bindings, {sum});
        flush();
        checkRemoved(*this, {"descriptors do not hold its bindings"});
    }
}

TEST_CASE_FIXTURE(Adder, "an owned input is copied at initialization") {
    const Compiled op = compile(addDesc(4, true));
    CHECK(op->GetBindingProperties().PersistentResourceSize >= 16);
    const Resource upload = buffer({D3D12_HEAP_TYPE_UPLOAD}, 16, D3D12_RESOURCE_FLAG_NONE);
    std::memcpy(dataOf(upload), dataOf(b), 16);
    const Resource persistent = initialize(op, {{}, upload});
    std::memset(dataOf(upload), 0, 16);
    SUBCASE("and used from the persistent resource") {
        CHECK(run(op, {a, {}}, {sum}, persistent) == S_OK);
        CHECK(floatsOf(sum) == expected);
        checkSilence();
    }
    SUBCASE("and not bound again") {
        record(op, {a, b}, {sum}, persistent);
        checkRemoved(*this, {"BTensor is bound", "OWNED_BY_DML"});
    }
    SUBCASE("and needs the persistent resource") {
        record(op, {a, {}}, {sum});
        checkRemoved(*this, {"the persistent resource is not bound"});
    }
    SUBCASE("and needs its own persistent resource") {
        const Resource another = initialize(compile(addDesc(4, true)), {{}, b});
        run(op, {a, {}}, {sum}, another);
        checkRemoved(*this, {"the persistent resource is not as the initializer left it"});
    }
}

/// Its operators ask for no resource that they do not need.
struct FrugalAdder : ScopedVariable, Adder {
    FrugalAdder() : ScopedVariable("DMLREF_SUPPRESS", "unbound-resource") {}
};

TEST_CASE_FIXTURE(FrugalAdder, "one initializer is reset for each operator, as ONNX Runtime does") {
    ComPtr<IDMLOperatorInitializer> initializer;
    REQUIRE(dml->CreateOperatorInitializer(0, nullptr, IID_PPV_ARGS(&initializer)) == S_OK);
    CHECK(initializer->GetBindingProperties().RequiredDescriptorCount >= 1);
    record(initializer.Get(), table(initializer.Get()));
    const Compiled ops[] = {compile(addDesc()), compile(addDesc())};
    for (const Compiled& op : ops) {
        REQUIRE(initializer->Reset(1, op.GetAddressOf()) == S_OK);
        record(initializer.Get(), table(initializer.Get()));
    }
    record(ops[0], {a, a}, {a});
    barrier();
    CHECK(run(ops[1], {a, b}, {sum}) == S_OK);
    CHECK(floatsOf(sum) == Floats{12, 24, 36, 48});
    checkSilence();
}

TEST_CASE_FIXTURE(FrugalAdder, "one initializer serves several operators") {
    const Compiled ops[] = {compile(addDesc(4, true)), compile(addDesc()), compile(addDesc(4, true))};
    IDMLCompiledOperator* const targets[] = {ops[0].Get(), ops[1].Get(), ops[2].Get()};
    ComPtr<IDMLOperatorInitializer> initializer;
    REQUIRE(dml->CreateOperatorInitializer(3, targets, IID_PPV_ARGS(&initializer)) == S_OK);
    CHECK(initializer->GetBindingProperties().PersistentResourceSize == 0);
    const DML_BUFFER_BINDING entries[] = {{}, Range(a), {}, Range(b)};
    const DML_BUFFER_ARRAY_BINDING arrays[] = {{2, &entries[0]}, {2, &entries[2]}};
    const DML_BINDING_DESC inputs[] = {
        {DML_BINDING_TYPE_BUFFER_ARRAY, &arrays[0]}, {}, {DML_BINDING_TYPE_BUFFER_ARRAY, &arrays[1]}};
    const Resource both = buffer(1024);
    const Ranges persistent{{both, 0, 512}, {}, {both, 512, 512}};
    const Table bindings = table(initializer.Get());
    bindings->BindInputs(3, inputs);
    bindOutputs(bindings, persistent);
    record(initializer.Get(), bindings);
    for (int index : {0, 2}) {
        barrier();
        record(ops[index], {sum, {}}, {sum}, persistent[index]);
    }
    CHECK(flush() == S_OK);
    CHECK(floatsOf(sum) == expected);
    checkSilence();
}

TEST_CASE_FIXTURE(Adder, "misuse of an initializer removes the device") {
    const Compiled op = compile(addDesc(4, true));
    const auto initializer = initializerOf(op);
    const Table bindings = table(initializer.Get());
    const Resource big = buffer(1024);
    SUBCASE("a buffer in place of an array") {
        bindInputs(bindings, {b});
        checkRemoved(*this, {"operator 0", "DML_BINDING_TYPE_BUFFER_ARRAY"});
    }
    SUBCASE("an entry for the owned input only") {
        bindOwnedInputs(bindings, {b});
        checkRemoved(*this, {"BindingCount of operator 0 is 1", "must be 2"});
    }
    SUBCASE("an input that is not owned") {
        bindOwnedInputs(bindings, {a, b});
        checkRemoved(*this, {"ATensor of operator 0 (ELEMENT_WISE_ADD) is bound", "not OWNED_BY_DML"});
    }
    SUBCASE("no owned input") {
        bindOutputs(bindings, {big});
        record(initializer.Get(), bindings);
        checkRemoved(*this, {"BTensor of operator 0 (ELEMENT_WISE_ADD) is not bound"});
    }
    SUBCASE("a misaligned persistent resource") {
        bindOutputs(bindings, {{big, 128, 512}});
        checkRemoved(*this, {"is 128", "multiple of 256"});
    }
    SUBCASE("input and output in one resource") {
        bindOwnedInputs(bindings, {{}, {big, 0, 16}});
        bindOutputs(bindings, {{big, 512, 512}});
        record(initializer.Get(), bindings);
        checkRemoved(*this, {"may not share a resource"});
    }
}

TEST_CASE_FIXTURE(Adder, "a bad binding removes the device, and the message names the objects") {
    OperatorDesc desc = addDesc();
    desc["ATensor"].tensors[0].alignment = 32;
    const Compiled op = prepare(desc);
    op->SetName(L"adder");
    const Resource big = buffer(256);
    big->SetName(L"arena");
    const Resource upload = buffer({D3D12_HEAP_TYPE_UPLOAD}, 16, D3D12_RESOURCE_FLAG_NONE);
    const Resource plain = buffer({D3D12_HEAP_TYPE_DEFAULT}, 16, D3D12_RESOURCE_FLAG_NONE);
    const auto refused = [&](const Ranges& inputs, const Ranges& outputs, const char* reason) {
        record(op, inputs, outputs);
        checkRemoved(*this, {"compiled operator \"adder\"", reason});
    };
    // clang-format off
    SUBCASE("count") { refused({a, b}, {sum, sum}, "bindingCount is 2: it must be 1"); }
    SUBCASE("missing") { refused({a, {}}, {sum}, "BTensor is not bound"); }
    SUBCASE("offset") { refused({a, {big, 8, 16}}, {sum}, "Offset of BTensor in resource \"arena\" is 8"); }
    SUBCASE("guaranteed alignment") { refused({{big, 16, 16}, b}, {sum}, "it must be a multiple of 32"); }
    SUBCASE("short") { refused({a, {big, 0, 12}}, {sum}, "is 12: it must be at least 16"); }
    SUBCASE("past the end") { refused({a, {big, 240, 32}}, {sum}, "within the resource's 256 bytes"); }
    SUBCASE("wrapping round") { refused({a, {big, 16, UINT64_MAX - 7}}, {sum}, "within the resource's 256 bytes"); }
    SUBCASE("heap") { refused({a, upload}, {sum}, "is UPLOAD"); }
    SUBCASE("flags") { refused({a, plain}, {sum}, "ALLOW_UNORDERED_ACCESS"); }
    // clang-format on
}

TEST_CASE_FIXTURE(Adder, "an absent optional tensor has a binding of type NONE") {
    OperatorDesc desc = descOf(OperatorType::Gemm, {floatTensor({2, 2}), floatTensor({2, 2}), {}, floatTensor({2, 2})});
    desc["Alpha"].numbers = {1};
    const Compiled op = prepare(desc);
    CHECK(run(op, {a, b, {}}, {sum}) == S_OK);
    CHECK(floatsOf(sum) == Floats{70, 100, 150, 220});
    record(op, {a, b, a}, {sum});
    checkRemoved(*this, {"CTensor is bound", "null"});
}

TEST_CASE_FIXTURE(Adder, "ranges of one resource") {
    const Resource big = bufferOf(Floats(32, 1));
    const auto refused = [&](const OperatorDesc& desc, const Ranges& inputs, const Ranges& outputs,
                             const char* reason) {
        const Compiled op = prepare(desc);
        record(op, inputs, outputs);
        checkRemoved(*this, {"overlaps", reason});
    };
    SUBCASE("may touch, and inputs may overlap") {
        CHECK(run(prepare(addDesc(8)), {{big, 0, 128}, {big, 16, 32}}, {{big, 48, 32}}) == S_OK);
        CHECK(floatsOf(big)[11] == 1);
        CHECK(floatsOf(big)[12] == 2);
        checkSilence();
    }
    SUBCASE("may not overlap in part") {
        refused(addDesc(8), {{big, 0, 32}, {big, 64, 32}}, {{big, 16, 32}}, "ATensor (bytes 0 to 31 of");
    }
    SUBCASE("may not coincide unless the operator runs in place") {
        const TensorDesc square = floatTensor({2, 2});
        refused(descOf(OperatorType::Gemm, {square, square, {}, square}), {a, b, {}}, {a}, "runs in place");
    }
    SUBCASE("may not coincide with different layouts") {
        const TensorDesc transposed = TensorDesc::of(DataType::Float32, {2, 2}, {1, 2});
        refused(descOf(OperatorType::ElementWiseIdentity, {transposed, floatTensor({2, 2})}), {a}, {a}, "layout");
    }
    SUBCASE("may not be written twice") {
        OperatorDesc split = descOf(OperatorType::Split, {floatTensor({4})});
        split["OutputCount"].integers = {2};
        split["OutputTensors"].tensors = {floatTensor({2}), floatTensor({2})};
        refused(split, {a}, {sum, sum}, "OutputTensors[1]");
    }
}

TEST_CASE_FIXTURE(Adder, "a table") {
    const Compiled op = prepare(addDesc());
    Table bindings;
    REQUIRE(dml->CreateBindingTable(nullptr, IID_PPV_ARGS(&bindings)) == S_OK);
    DML_BINDING_TABLE_DESC desc = tableDesc(op.Get());
    SUBCASE("takes no bindings while it is empty") {
        bindInputs(bindings, {a, b});
        checkRemoved(*this, {"the binding table is empty"});
    }
    SUBCASE("needs enough descriptors") {
        --desc.SizeInDescriptors;
        CHECK(bindings->Reset(&desc) == E_INVALIDARG);
        checkMessage({"SizeInDescriptors", "RequiredDescriptorCount"});
    }
    SUBCASE("serves only its own dispatchable") {
        record(prepare(addDesc()).Get(), table(op, {a, b}, {sum}));
        checkRemoved(*this, {"it must be for the dispatchable"});
    }
    SUBCASE("forgets its bindings") {
        bindings = table(op, {a, b}, {sum});
        SUBCASE("at a reset") {
            CHECK(bindings->Reset(&desc) == S_OK);
        }
        SUBCASE("at a count of 0") {
            bindings->BindInputs(0, nullptr);
        }
        record(op.Get(), bindings);
        checkRemoved(*this, {"ATensor is not bound"});
    }
}

TEST_CASE_FIXTURE(Adder, "an operator without a persistent resource runs uninitialized, as ONNX Runtime needs") {
    CHECK(run(compile(addDesc()), {a, a}, {sum}) == S_OK);
    CHECK(floatsOf(sum)[3] == 2 * floatsOf(a)[3]);
}

TEST_CASE_FIXTURE(Adder, "any other that was never initialized removes the device") {
    const Compiled op = compile(addDesc(4, true));
    op->SetName(L"adder");
    run(op, {a, {}}, {sum}, buffer(op->GetBindingProperties().PersistentResourceSize));
    checkRemoved(*this, {"\"adder\"", "ELEMENT_WISE_ADD is not initialized"});
    CHECK(floatsOf(sum) == Floats(4, 0));
}

} // namespace
} // namespace dmlref::test
