#include "simd/order.h"
#include "support/targets.h"

using namespace dmlref;

TEST_CASE("listed offsets are those of the coordinates, from any position on") {
    for (const Dims& sizes : {Dims{3, 11, 5}, Dims{2, 3, 40}, Dims{9, 1, 2}, Dims{1, 70, 1}}) {
        const Tensor view{.sizes = sizes, .strides = {1000, -7, 3}, .offset = 500};
        test::onEachTarget([&] {
            for (const Index first : {0, 1, 5, 13}) {
                std::vector<Index> expected;
                for (Index position = first; position < view.count() - first % 2; ++position) {
                    expected.push_back(view.offsetOf(coordinatesOf(position, sizes)));
                }
                std::vector<Index> offsets(expected.size());
                simd::listOffsets(view, first, {offsets.data(), std::ssize(offsets)});
                CHECK(offsets == expected);
            }
        });
    }
}
