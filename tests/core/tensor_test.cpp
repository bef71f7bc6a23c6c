#include "core/tensor.h"

#include <doctest/doctest.h>

#include <vector>

using namespace dmlref;

namespace {

const double counting[] = {0, 1, 2, 3, 4, 5};
const Tensor twoByThree = Tensor::over(counting, DataType::Float64, {2, 3});

std::vector<double> valuesOf(const Tensor& tensor) {
    std::vector<double> values;
    for (Index position = 0; position < tensor.count(); ++position) {
        values.push_back(tensor.get<double>(coordinatesOf(position, tensor.sizes)));
    }
    return values;
}

} // namespace

TEST_CASE("views address the elements that NumPy's do") {
    using Values = std::vector<double>;
    CHECK(valuesOf(twoByThree.transposed()) == Values{0, 3, 1, 4, 2, 5});
    CHECK(valuesOf(twoByThree.slice(1, 2, 2, -2)) == Values{2, 0, 5, 3});
    CHECK(valuesOf(twoByThree.select(-1, 1)) == Values{1, 4});
    CHECK(valuesOf(twoByThree.at({1}).broadcastTo({2, 3})) == Values{3, 4, 5, 3, 4, 5});
    CHECK(valuesOf(twoByThree.merged().split(0, 2).reversed(0)) == Values{4, 5, 2, 3, 0, 1});
}

TEST_CASE("sizes are refused exactly when they leave 64 bits") {
    CHECK(checkedMultiply(3037000499, 3037000499) == 9223372030926249001);
    CHECK(checkedMultiply(-(Index{1} << 32), Index{1} << 31) == INT64_MIN);
    CHECK(checkedAdd(INT64_MAX - 1, 1) == INT64_MAX);
    CHECK_THROWS_AS(checkedMultiply(3037000500, 3037000500), InvalidArgument);
    CHECK_THROWS_AS(checkedMultiply(Index{1} << 32, Index{1} << 31), InvalidArgument);
    CHECK_THROWS_AS(checkedMultiply(Index{1} << 32, Index{1} << 32), InvalidArgument);
    CHECK_THROWS_AS(checkedMultiply(INT64_MIN, -1), InvalidArgument);
    CHECK_THROWS_AS(checkedAdd(INT64_MAX, 1), InvalidArgument);
    CHECK_THROWS_AS(checkedAdd(INT64_MIN, -1), InvalidArgument);
}

TEST_CASE("merging keeps the order and joins only adjacent memory") {
    CHECK(twoByThree.repeated(1, 1).merged().sizes == Dims{6});
    CHECK(twoByThree.slice(1, 0, 2).merged().sizes == Dims{2, 2});
    CHECK(valuesOf(twoByThree.transposed().merged()) == valuesOf(twoByThree.transposed()));
}
