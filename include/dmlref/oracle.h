/* Judge the result of a DirectML operator or graph from a C or C++ test: is a difference a bug, or rounding?
 * Link with -ldmlref. The library needs no device and exports only these names, so it can stand beside any DirectML.
 * Any number of threads may call its functions. */
#ifndef DMLREF_ORACLE_H
#define DMLREF_ORACLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DML_OPERATOR_DESC;

/* What arithmetic the backend may use. DmlrefRequest::arithmetic can say more. */
enum {
    /* Float32 with Direct3D's accuracy. */
    DMLREF_PROFILE_DEFAULT = 0,
    /* Also TF32 operands in matrix products and convolutions. */
    DMLREF_PROFILE_TF32 = 1,
    /* Also float16 throughout, as with DML_EXECUTION_FLAG_ALLOW_HALF_PRECISION_COMPUTATION. */
    DMLREF_PROFILE_HALF = 2
};

/* Types that DirectML lacks. They may stand wherever DML_TENSOR_DATA_TYPE_FLOAT16 does. */
enum { DMLREF_DATA_TYPE_BFLOAT16 = 14, DMLREF_DATA_TYPE_FLOAT8_E4M3FN = 15, DMLREF_DATA_TYPE_FLOAT8_E5M2 = 16 };

typedef enum DmlrefStatus {
    /* From a function that judges nothing: it did its work. */
    DMLREF_PASS = 0,
    DMLREF_FAIL = 1,
    /* Nothing was judged: the request or its desc is invalid, or memory ran out. */
    DMLREF_ERROR = 2,
    /* Nothing failed, but the result owes that to freedom that leaves nothing checked. It is no pass. */
    DMLREF_INCONCLUSIVE = 3
} DmlrefStatus;

/* A tensor's buffer in host memory, in the type and strides of its desc. All zeros for an absent tensor. */
typedef struct DmlrefBuffer {
    const void* data;
    size_t bytes;
} DmlrefBuffer;

/* Likewise, for the library to write. */
typedef struct DmlrefTarget {
    void* data;
    size_t bytes;
} DmlrefTarget;

/* Later releases only add members at the end, for which zero keeps today's meaning. */
typedef struct DmlrefRequest {
    /* sizeof(DmlrefRequest), of this release or of an earlier one. */
    uint32_t size;
    uint32_t profile;

    /* One of these two, or graphJson. The JSON is an object with "type" and "desc", as in a case file. */
    const struct DML_OPERATOR_DESC* desc;
    const char* descJson;

    /* In the order of IDMLBindingTable::BindInputs and BindOutputs. */
    uint32_t inputCount;
    uint32_t outputCount;
    const DmlrefBuffer* inputs;
    const DmlrefBuffer* outputs;

    /* Optional: what each output held before the dispatch. An attention cache needs it. With it, an output that was
     * never written is named as such, and no byte may change past TotalTensorSizeInBytes. Gaps between strides may
     * hold anything. */
    const DmlrefBuffer* initialOutputs;

    /* The value of "graph" in a case file. Its inputs bind in the order of its "inputs", and its outputs in the order
     * that strcmp gives their names. */
    const char* graphJson;
    /* Optional: allowances besides those of `profile`, as a preset, a list or the contents of a file for --profile. */
    const char* arithmetic;
    /* Optional, for dmlrefJudge of a graph: a byte for each input. Not 0 marks one of a narrow float type that the
     * backend itself computed, and so may have read before it was rounded. */
    const uint8_t* roundedInputs;
} DmlrefRequest;

/* One element of an output. */
typedef struct DmlrefElement {
    /* As many as the tensor has dimensions. */
    const int64_t* coordinates;
    double actual;
    /* The true value, unrounded. */
    double exact;
    /* The largest legal distance between the two. */
    double limit;
    double errorOverBound;
} DmlrefElement;

/* Only the library allocates one, and later releases only add members at the end. */
typedef struct DmlrefTensorVerdict {
    /* "OutputTensor", "OutputTensors[1]", or a graph's name for the output. */
    const char* name;
    DmlrefStatus status;
    uint64_t elements;
    uint64_t failingElements;
    /* Those that accept any value. */
    uint64_t unconstrainedElements;
    /* See DmlrefVerdict. */
    double resolution;
    /* The element furthest past its limit. Its coordinates are null, and the rank is 0, when none fails. */
    uint32_t rank;
    DmlrefElement worst;
    /* The whole-tensor test for lost precision, in standard deviations. Both are 0 where it was not made. */
    double rootMeanSquare;
    double rootMeanSquareLimit;
    /* Of a failure, the most telling first. The list ends with null. */
    const char* const* likelyCauses;
} DmlrefTensorVerdict;

/* Only the library allocates one, and later releases only add members at the end. No pointer in it is null. */
typedef struct DmlrefVerdict {
    DmlrefStatus status;
    /* UTF-8 lines for people: where the result fails, by how much and probably why, or why nothing was judged. */
    const char* message;
    /* The largest error as a multiple of its limit; above 1 fails. Of a pass it may be too low, as an element that is
     * plainly right gets no limit. */
    double errorOverBound;
    /* Over all outputs. A result can fail with none: for lost precision, or for bytes written outside a tensor. */
    uint64_t failingElements;
    /* Not 0 when a failure may rest on our reading of a point that Microsoft does not document. */
    uint32_t restsOnReading;

    /* Not 0 when the limits are estimates, not bounds. */
    uint32_t estimated;
    /* Of an inconclusive verdict: why, and what would settle it. */
    const char* reason;
    /* The allowances that were in force, as text for DmlrefRequest::arithmetic. */
    const char* arithmetic;
    /* Of a failure: likewise, the narrowest ones that explain it. Empty when no known shortcut does. */
    const char* passesUnder;
    /* Of a graph: the first node whose true result does not fit its type, if there is one. */
    const char* overflowingNode;
    /* The share of the elements that accept any value, from 0 to 1. */
    double unconstrainedShare;
    /* The smallest fault that would have been seen, as a share of the output's root mean square. */
    double resolution;
    /* The ids of the readings that a failure may rest on. The list ends with null. */
    const char* const* readings;
    /* One for each output that is present, in binding order. The list ends with null. */
    const DmlrefTensorVerdict* const* tensors;
} DmlrefVerdict;

/* In all functions, `verdict` may be null; otherwise it receives one to be freed with dmlrefFreeVerdict, whatever the
 * status, or null when memory ran out. Those that judge nothing use only its status and its message. */
DmlrefStatus dmlrefJudge(const DmlrefRequest* request, const DmlrefVerdict** verdict);

/* Takes null too. */
void dmlrefFreeVerdict(const DmlrefVerdict* verdict);

/* Computes the reference: each operator in float64, rounded once to its output's type. `results` has outputCount
 * entries, and the request's `outputs` is not read. */
DmlrefStatus dmlrefCompute(const DmlrefRequest* request, const DmlrefTarget* results, const DmlrefVerdict** verdict);

/* Gives each element's true value, and the largest legal distance from it, which is infinite where any value is legal.
 * Both lists have outputCount entries, which receive doubles in row-major order whatever the output's type and strides.
 * A result within all limits can still fail the whole-tensor test. The request's `outputs` is not read. */
DmlrefStatus dmlrefLimits(const DmlrefRequest* request, const DmlrefTarget* exact, const DmlrefTarget* limits,
                          const DmlrefVerdict** verdict);

/* Converts packed elements as the operator CAST does. The types are DML_TENSOR_DATA_TYPE or DMLREF_DATA_TYPE_ values.
 */
DmlrefStatus dmlrefConvert(uint64_t count, uint32_t sourceType, const DmlrefBuffer* source, uint32_t targetType,
                           const DmlrefTarget* target, const DmlrefVerdict** verdict);

/* Only the library allocates these three, and later releases only add members at the end. */
typedef struct DmlrefCaseFile {
    /* The names of its cases. The list ends with null. */
    const char* const* names;
} DmlrefCaseFile;

typedef struct DmlrefValues {
    /* "ATensor", "InputTensors[2]", or a graph's name for an input or output. */
    const char* name;
    uint32_t dataType;
    uint64_t count;
    DmlrefBuffer buffer;
    /* Null, or one byte for each element: not 0 where the file says null. */
    const uint8_t* ignored;
} DmlrefValues;

typedef struct DmlrefCase {
    /* The case's object without its values, as a runner would get its desc. It can serve as descJson. */
    const char* json;
    /* Both lists end with null. */
    const DmlrefValues* const* inputs;
    const DmlrefValues* const* expected;
} DmlrefCase;

/* Reads a case file. A file of another format, such as a report, has no cases. The path is UTF-8. */
DmlrefStatus dmlrefOpenCases(const char* path, const DmlrefCaseFile** file, const DmlrefVerdict** verdict);

/* Decodes one case. Its .npy files must lie within the file's own folder, or within one of `folders`: null, or a list
 * that ends with null. */
DmlrefStatus dmlrefLoadCase(const DmlrefCaseFile* file, uint64_t position, const char* const* folders,
                            const DmlrefCase** loaded, const DmlrefVerdict** verdict);

/* Both take null too. A case may outlive its file. */
void dmlrefFreeCase(const DmlrefCase* loaded);
void dmlrefCloseCases(const DmlrefCaseFile* file);

#ifdef __cplusplus
}
#endif

#endif
