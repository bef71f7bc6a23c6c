#pragma once

#include "format/case.h"
#include "oracle/examine.h"

namespace dmlref::test {

using Values = std::vector<double>;
using oracle::Effort;
using oracle::Profile;
using oracle::Verdict;

/// A case from the JSON of its "desc", with inputs by name.
format::Case caseOf(std::string_view type, std::string_view desc, const std::map<std::string, Values>& inputs = {});

/// {"DataType": ..., "Sizes": [...]}
std::string tensor(DataType type, const std::vector<Index>& sizes);

format::Buffer bufferOf(DataType type, const Values& values);
Values valuesOf(const format::Buffer& buffer);
Values normalValues(Index count, unsigned seed, double mean = 0, double deviation = 1);

/// What our own kernels give.
format::Buffers outputsOf(const format::Case& testCase, Precision precision = Precision::Reference);

Verdict verdictOn(const format::Case& testCase, const format::Buffers& outputs, Profile profile = {},
                  Effort effort = Effort::Least);

/// For a case with one output.
Verdict verdictOn(const format::Case& testCase, const Values& output, Profile profile = {});

/// Whether a likely cause of the first failure holds `words`.
bool blames(const Verdict& verdict, std::string_view words);

} // namespace dmlref::test
