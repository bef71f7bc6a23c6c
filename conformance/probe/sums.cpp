#include "probe/sum_probe.h"
#include "probe/tables.h"

namespace dmlref::probe {
namespace {

/// Libraries split a long sum with few outputs among processors.
constexpr Index longLength = 4096;
constexpr Index fewSums = 16;

std::vector<std::string> rowOf(Subject& subject, const Summer& summer) {
    const SumProbe probe(subject, summer);
    Experiment dense = summer.blank;
    dense.fillAtRandom(1);
    const Values output = subject.run(dense);
    const bool varies = subject.run(dense) != output;
    const std::string order = varies ? "varies" : summer.length < longLength ? probe.order() : "";
    const Width& partialSums = probe.partialSums();
    return {toString(summer.scope.type),
            summer.label,
            probe.operands().text(),
            probe.accumulator().text(),
            partialSums.text() == probe.accumulator().text() ? "the same" : partialSums.text(),
            probe.multiplyAdd(),
            probe.subnormals(),
            probe.outputRounding(),
            order,
            subject.confirm(dense, output, summer.scope, probe.allowances())};
}

/// The first of the ways to try a type that the backend takes; the last, if it takes none.
Summer firstTaken(Subject& subject, DataType type, FunctionRef<Summer(const ProductTypes&)> make) {
    const std::vector<ProductTypes> ways = productTypesFor(type);
    for (std::size_t way = 0; way + 1 < ways.size(); ++way) {
        try {
            Summer summer = make(ways[way]);
            subject.run(summer.blank);
            return summer;
        } catch (const NoResult& reason) {
            if (reason.isBreakdown) {
                return make(ways[way]);
            }
        }
    }
    return make(ways.back());
}

} // namespace

Table probeSums(Subject& subject, const Types& types) {
    Table table{{{"type", "sum", "operands", "accumulator", "partial sums", "products", "subnormals", "output", "order",
                  "declared"}}};
    for (const DataType type : types) {
        const auto measure = [&](const Summer& summer) {
            subject.attempt(summer.label, type, [&] { table.rows.push_back(rowOf(subject, summer)); });
        };
        // It takes three runs of float8 products to see how they are joined.
        const Index length = bitsOf(type) == 8 ? 512 : 256;
        measure(firstTaken(subject, type, [&](const ProductTypes& way) { return matrixProduct(way, 64, length); }));
        measure(
            firstTaken(subject, type, [](const ProductTypes& way) { return matrixProduct(way, fewSums, longLength); }));
        measure(firstTaken(subject, type, [](const ProductTypes& way) { return convolution(way, 1); }));
        if (bitsOf(type) == 8) {
            continue;
        }
        const Summer window = convolution({type, type, type}, 3);
        subject.attempt(window.label, type, [&] {
            // A transform mixes the terms, so that there are no sums of them to measure.
            if (convolutionAlgorithm(subject, type, summingConvolution(3)).second.empty()) {
                table.rows.push_back(rowOf(subject, window));
            }
        });
        for (const Summer& summer :
             {attention(type), recurrent(type), reduction(type, 64, 256), reduction(type, fewSums, longLength),
              scan(type), pooling(type), averagePoolingGradient(type), maxPoolingGradient(type)}) {
            measure(summer);
        }
    }
    return table;
}

} // namespace dmlref::probe
