// The tiled product against Eigen's plain one. Small whole numbers make every order of summation exact.
#include "simd/product.h"
#include "simd/tile.h"
#include "support/run_operator.h"
#include "support/targets.h"

#include <Eigen/Core>

using namespace dmlref;

namespace {

Eigen::MatrixXf wholeNumbers(Index rows, Index columns, unsigned seed) {
    const test::Values values = test::randomValues(rows * columns, seed, -8, 8);
    Eigen::MatrixXf matrix(rows, columns);
    std::transform(values.begin(), values.end(), matrix.data(), [](double x) { return static_cast<int>(x); });
    return matrix;
}

/// Eigen's matrices are column-major.
Tensor viewOf(const Eigen::MatrixXf& matrix) {
    return Tensor::over(matrix.data(), DataType::Float32, {matrix.cols(), matrix.rows()}).transposed();
}

Tensor rowMajorCopy(const Eigen::MatrixXf& matrix, DataType type, std::vector<float>& memory) {
    memory.resize(matrix.size());
    const Tensor copy = Tensor::over(memory.data(), type, {matrix.rows(), matrix.cols()});
    simd::copyTile(viewOf(matrix), copy);
    return copy;
}

template <typename T>
void checkProduct(const Tensor& a, const Tensor& b, bool packs, const Eigen::MatrixXf& expected) {
    std::vector<std::byte> packed(packs ? simd::packedFactorBytes(b) : 0);
    if (!packed.empty()) {
        simd::packFactor(b, packed.data());
    }
    Eigen::MatrixXf result(expected.rows(), expected.cols());
    simd::multiplyTensors<T>({a}, {.values = b, .packed = packed.data()}, [&](const simd::ProductTile<T>& tile) {
        simd::copyTile(tile.sums.tensor(), tile.within(viewOf(result)));
    });
    CHECK(std::equal(result.data(), result.data() + result.size(), expected.data()));
}

} // namespace

TEST_CASE("the tiled product equals Eigen's around every tile edge") {
    const Dims shapes[] = {{1, 1, 1},     {1, 300, 577}, {2, 270, 203}, {5, 17, 33},  {6, 256, 64},
                           {7, 257, 65},  {37, 9, 255},  {25, 3, 513},  {523, 2, 31}, {13, 600, 9},
                           {49, 70, 130}, {3, 40, 200},  {8, 33, 64},   {4, 7, 48},   {61, 330, 43}};
    for (const Dims& shape : shapes) {
        INFO(toString(shape));
        const Eigen::MatrixXf a = wholeNumbers(shape[0], shape[1], 1);
        const Eigen::MatrixXf b = wholeNumbers(shape[1], shape[2], 2);
        const Eigen::MatrixXf expected = a.lazyProduct(b);
        std::vector<float> memory[4];
        const Tensor rowMajorA = rowMajorCopy(a, DataType::Float32, memory[0]);
        const Tensor rights[] = {viewOf(b), rowMajorCopy(b, DataType::Float32, memory[1]),
                                 rowMajorCopy(b, DataType::Float16, memory[2]),
                                 rowMajorCopy(b.transpose(), DataType::Float16, memory[3]).transposed()};
        const auto checkAll = [&] {
            for (const Tensor& right : rights) {
                for (const bool packs : {false, true}) {
                    checkProduct<double>(packs ? viewOf(a) : rowMajorA, right, packs, expected);
                    checkProduct<float>(packs ? rowMajorA : viewOf(a), right, packs, expected);
                }
            }
        };
        test::onEachTarget(checkAll, 3);
    }
}

TEST_CASE("a plain finish adds the bias and clamps, around every tile edge") {
    for (const Dims& shape : {Dims{5, 9, 77}, Dims{7, 300, 21}, Dims{55, 513, 40}, Dims{270, 5, 130}}) {
        INFO(toString(shape));
        const Eigen::MatrixXf a = wholeNumbers(shape[0], shape[1], 1);
        const Eigen::MatrixXf b = wholeNumbers(shape[1], shape[2], 2);
        const Eigen::MatrixXf bias = wholeNumbers(1, shape[2], 3);
        const Eigen::MatrixXf expected =
            (a.lazyProduct(b) + bias.replicate(shape[0], 1)).cwiseMin(90).cwiseMax(-50).transpose();
        std::vector<std::byte> packed(simd::packedFactorBytes(viewOf(b)));
        simd::packFactor(viewOf(b), packed.data());
        const auto check = [&]<typename T>(T, const std::byte* packedOrNull) {
            Eigen::MatrixXf result = Eigen::MatrixXf::Zero(shape[2], shape[0]);
            const Tensor output = viewOf(result).transposed();
            simd::multiplyTensors<T>(
                {viewOf(a)}, {.values = viewOf(b), .packed = packedOrNull}, [](const simd::ProductTile<T>&) {},
                simd::PlainFinish{output, viewOf(bias).broadcastTo(output.sizes), {-50.0F, 90.0F}});
            CHECK(std::equal(result.data(), result.data() + result.size(), expected.data()));
        };
        test::onEachTarget([&] { check(0.0, packed.data()), check(0.0F, packed.data()), check(0.0, nullptr); }, 3);
    }
}

TEST_CASE("products of bytes are exact at the ends of their range") {
    for (const Dims& shape : {Dims{1, 777, 130}, Dims{7, 300, 200}, Dims{40, 530, 70}}) {
        using Bytes = Eigen::Matrix<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
        // Odd, and nearly as far from their zero points as can be.
        const Bytes a = (255 - 2 * (wholeNumbers(shape[0], shape[1], 1).array() > 6).cast<int>()).cast<std::uint8_t>();
        const Bytes b = (2 * (wholeNumbers(shape[1], shape[2], 2).array() > 6).cast<int>()).cast<std::uint8_t>();
        const std::vector<std::uint8_t> zeroPoints(shape[2], 255);
        const Eigen::MatrixXd expected = a.cast<double>().lazyProduct((b.cast<double>().array() - 255).matrix());
        const simd::Factor left{Tensor::over(a.data(), DataType::Uint8, shape.first(2))};
        simd::Factor right{Tensor::over(b.data(), DataType::Uint8, shape.from(1)),
                           Tensor::over(zeroPoints.data(), DataType::Uint8, {shape[2]})};
        std::vector<std::byte> packed(simd::packedFactorBytes(right.values));
        simd::packFactor(right.values, packed.data());
        test::onEachTarget([&] {
            for (const bool packs : {false, true}) {
                right.packed = packs ? packed.data() : nullptr;
                Eigen::MatrixXd result(shape[0], shape[2]);
                const Tensor view = Tensor::over(result.data(), DataType::Float64, {shape[2], shape[0]}).transposed();
                simd::multiplyTensors<double>(left, right, [&](const simd::ProductTile<double>& tile) {
                    simd::copyTile(tile.sums.tensor(), tile.within(view));
                });
                CHECK(std::equal(result.data(), result.data() + result.size(), expected.data()));
            }
        });
    }
}
