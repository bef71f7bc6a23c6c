#pragma once

#include "core/function_ref.h"
#include "core/number_format.h"
#include "core/settings.h"
#include "format/case.h"
#include "oracle/oracle.h"

namespace dmlref::test {

using Values = std::vector<double>;
using oracle::Profile;
using oracle::Status;
using oracle::Verdict;

/// A case from the JSON of its "desc", with inputs by name.
format::Case caseOf(std::string_view type, std::string_view desc, const std::map<std::string, Values>& inputs = {});

/// {"DataType": ..., "Sizes": [...]}
std::string tensor(DataType type, const std::vector<Index>& sizes);

format::Buffer bufferOf(DataType type, const Values& values);
Values valuesOf(const format::Buffer& buffer);
Values normalValues(Index count, unsigned seed, double mean = 0, double deviation = 1);

Values tabulate(Index count, FunctionRef<double(Index)> function);

/// REDUCE's SUM of each row.
format::Case rowSums(DataType type, Index rows, const Values& values);
/// [size, inner] times the transpose of [size, inner]
format::Case product(Index size, const Values& a, const Values& b, DataType type = DataType::Float32);
format::Case unary(std::string_view type, DataType dataType, const Values& x, std::string_view fields = "");

/// What our own kernels give.
format::Buffers outputsOf(const format::Case& testCase, Precision precision = Precision::Reference);

/// One entry per slot.
std::vector<oracle::Bytes> inputsOf(const format::Case& testCase);

Verdict verdictOn(const format::Case& testCase, const format::Buffers& outputs, const Profile& profile = {});

/// For a case with one output.
Verdict verdictOn(const format::Case& testCase, const Values& output, const Profile& profile = {});

/// Whether a likely cause of the first failure holds `words`.
bool blames(const Verdict& verdict, std::string_view words);

} // namespace dmlref::test
