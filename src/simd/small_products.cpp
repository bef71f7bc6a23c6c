#include "simd/small_products.h"

#include "core/parallel.h"
#include "simd/order.h"
#include "simd/targets/kernels.h"
#include "simd/tile.h"

#include <algorithm>

namespace dmlref::simd {
namespace {

Dims leadingSizes(const Tensor& stack) {
    return stack.sizes.first(stack.rank() - 2);
}

/// Of both factors and their product.
Index elementsPerProduct(const Tensor& a, const Tensor& b) {
    return a.size(-2) * a.size(-1) + (a.size(-2) + a.size(-1)) * b.size(-1);
}

/// Matrices that lie `lanes` apart, of which `count` are in use.
template <typename T>
Tensor inLanes(Block<T> memory, Index rows, Index columns, Index lanes, Index count) {
    return memory.shaped({rows, columns, lanes}).slice(2, 0, count);
}

} // namespace

template <std::floating_point T>
Tensor ProductStack<T>::within(const Tensor& full) const {
    Tensor part = full.at(batch).repeated(2, count);
    part.strides[2] = full.stride(axis);
    return part;
}

bool areSmallAndMany(const Tensor& a, const Tensor& b) {
    const Dims batches = leadingSizes(a);
    const auto isMany = [](Index size) { return size >= columnPadding / 2; };
    return std::max({a.size(-2), a.size(-1), b.size(-1)}) <= 512 && elementsPerProduct(a, b) <= 1024 &&
           std::any_of(batches.begin(), batches.end(), isMany);
}

template <std::floating_point T>
void multiplySmallMatrices(const Tensor& a, const Tensor& b, FunctionRef<void(const ProductStack<T>&)> finish) {
    const Index rows = a.size(-2);
    const Index depth = a.size(-1);
    const Index columns = b.size(-1);
    const Dims batches = leadingSizes(a);
    const Index axis = std::max_element(batches.begin(), batches.end()) - batches.begin();
    // An odd number of cache lines, so that the elements of one matrix do not evict each other.
    const Index wanted = std::min(batches[axis], 8 * blockLength / elementsPerProduct(a, b));
    const Index lanes = (ceilDivide(wanted, columnPadding) | 1) * columnPadding;
    std::vector<Index> rowOffsets;
    std::vector<Index> depthOffsets;
    listOffsets({rows}, {depth * lanes}, rowOffsets);
    listOffsets({depth}, {lanes}, depthOffsets);
    const Dims tasks = batches.with(axis, ceilDivide(batches[axis], lanes));
    parallelFor(tasks.product(), lanes * elementsPerProduct(a, b), [&](Index begin, Index end) {
        const Scratch<T> memory(lanes * elementsPerProduct(a, b));
        assign(memory, 0);
        const Block<T> left = memory.first(rows * depth * lanes);
        const Block<T> right = memory.part(left.size(), depth * columns * lanes);
        const Block<T> sums = memory.part(left.size() + right.size(), rows * columns * lanes);
        for (Index task = begin; task < end; ++task) {
            Dims batch = coordinatesOf(task, tasks);
            batch[axis] *= lanes;
            const Index count = std::min(lanes, batches[axis] - batch[axis]);
            const ProductStack<T> stack{batch, axis, count, sums, inLanes(sums, rows, columns, lanes, count)};
            copyTile(stack.within(a), inLanes(left, rows, depth, lanes, count));
            copyTile(stack.within(b), inLanes(right, depth, columns, lanes, count));
            for (Index column = 0; column < columns; ++column) {
                kernelsFor<T>().multiplyLanes({left.data(), rowOffsets.data(), depthOffsets},
                                              {&right[column * lanes], depth, lanes, columns * lanes},
                                              {&sums[column * lanes], rows, lanes, columns * lanes}, nullptr);
            }
            finish(stack);
        }
    });
}

template struct ProductStack<double>;
template struct ProductStack<float>;
template void multiplySmallMatrices(const Tensor&, const Tensor&, FunctionRef<void(const ProductStack<double>&)>);
template void multiplySmallMatrices(const Tensor&, const Tensor&, FunctionRef<void(const ProductStack<float>&)>);

} // namespace dmlref::simd
