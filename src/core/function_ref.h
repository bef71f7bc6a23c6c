#pragma once

#include <type_traits>
#include <utility>

namespace dmlref {

template <typename Signature>
class FunctionRef;

/// A callback parameter that neither allocates nor makes its function a template. It must not outlive the callable.
template <typename Result, typename... Args>
class FunctionRef<Result(Args...)> {
public:
    template <typename Callable>
    requires std::is_invocable_r_v<Result, const Callable&, Args...> FunctionRef(const Callable& callable)
        : callable_(&callable), call_([](const void* erased, Args... args) -> Result {
              return (*static_cast<const Callable*>(erased))(std::forward<Args>(args)...);
          }) {}

    Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

private:
    const void* callable_;
    Result (*call_)(const void*, Args...);
};

} // namespace dmlref
