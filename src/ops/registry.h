#pragma once

#include "ops/descs.h"

namespace dmlref::ops {

/// A function of one operator's desc struct, callable with the Arguments of that operator.
class DescFunction {
public:
    DescFunction() = default;

    template <typename Desc>
    explicit DescFunction(void (*function)(const Desc&))
        : function_(reinterpret_cast<void (*)()>(function)), call_([](void (*erased)(), const Arguments& arguments) {
              reinterpret_cast<void (*)(const Desc&)>(erased)(Desc::from(arguments));
          }) {}

    explicit operator bool() const { return function_ != nullptr; }
    void operator()(const Arguments& arguments) const { call_(function_, arguments); }

private:
    void (*function_)() = nullptr;
    void (*call_)(void (*)(), const Arguments&) = nullptr;
};

/// How an operator rearranges one owned input at initialization.
struct Packing {
    Index slot = -1;
    Index (*bytes)(const Arguments&) = nullptr;
    void (*pack)(const Arguments&, std::byte* packed) = nullptr;
};

struct Implementation {
    /// The rules that the table cannot state. After them, the kernels trust the desc.
    DescFunction check;
    /// The kernel with double as its compute type, and with float.
    DescFunction reference;
    DescFunction fast;
    Packing packing;
};

class Registry {
public:
    static const Implementation& find(OperatorType type);

    template <typename Desc>
    using Function = std::type_identity_t<void (*)(const Desc&)>;

    /// registry.add<Gemm>(check, gemm<double>, gemm<float>);
    template <typename Desc>
    Implementation& add(Function<Desc> check, Function<Desc> reference, Function<Desc> fast) {
        return at(Desc::type) = {DescFunction(check), DescFunction(reference), DescFunction(fast)};
    }

    /// For a kernel that does no floating-point arithmetic.
    template <typename Desc>
    Implementation& add(Function<Desc> check, Function<Desc> kernel) {
        return add<Desc>(check, kernel, kernel);
    }

private:
    Registry();
    Implementation& at(OperatorType type) { return implementations_[static_cast<std::size_t>(type)]; }
    std::vector<Implementation> implementations_;
};

/// The `check` of an operator whose rules are all in the table.
template <typename Desc>
void tableRulesOnly(const Desc&) {}

// Each folder of ops/ defines one of these.
void addActivationOperators(Registry& registry);
void addAttentionOperators(Registry& registry);
void addElementwiseOperators(Registry& registry);
void addFillOperators(Registry& registry);
void addIndexingOperators(Registry& registry);
void addLinearOperators(Registry& registry);
void addMovementOperators(Registry& registry);
void addNormalizationOperators(Registry& registry);
void addOptimizerOperators(Registry& registry);
void addPoolingOperators(Registry& registry);
void addQuantizedOperators(Registry& registry);
void addRecurrentOperators(Registry& registry);
void addReductionOperators(Registry& registry);
void addResamplingOperators(Registry& registry);
void addRoiOperators(Registry& registry);

} // namespace dmlref::ops
