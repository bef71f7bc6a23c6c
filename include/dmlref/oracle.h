/* Judge the result of a DirectML operator from a C or C++ test: is a difference a bug, or rounding?
 * Link with -ldmlref. The library needs no device and exports only these names, so it can stand beside any DirectML. */
#ifndef DMLREF_ORACLE_H
#define DMLREF_ORACLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DML_OPERATOR_DESC;

/* What arithmetic the backend may use. */
enum {
    /* Float32 with Direct3D's accuracy. */
    DMLREF_PROFILE_DEFAULT = 0,
    /* Also TF32 operands in matrix products and convolutions. */
    DMLREF_PROFILE_TF32 = 1,
    /* Also float16 throughout, as with DML_EXECUTION_FLAG_ALLOW_HALF_PRECISION_COMPUTATION. */
    DMLREF_PROFILE_HALF = 2
};

typedef enum DmlrefStatus {
    DMLREF_PASS = 0,
    DMLREF_FAIL = 1,
    /* Nothing was judged: the request or its desc is invalid, or memory ran out. */
    DMLREF_ERROR = 2
} DmlrefStatus;

/* A tensor's buffer in host memory, in the type and strides of its desc. All zeros for an absent tensor. */
typedef struct DmlrefBuffer {
    const void* data;
    size_t bytes;
} DmlrefBuffer;

/* Later releases only add members at the end, for which zero keeps today's meaning. */
typedef struct DmlrefRequest {
    /* sizeof(DmlrefRequest) */
    uint32_t size;
    uint32_t profile;

    /* One of these two. The JSON is an object with "type" and "desc", as in a case file. */
    const struct DML_OPERATOR_DESC* desc;
    const char* descJson;

    /* In the order of IDMLBindingTable::BindInputs and BindOutputs. */
    uint32_t inputCount;
    uint32_t outputCount;
    const DmlrefBuffer* inputs;
    const DmlrefBuffer* outputs;

    /* Optional: what each output held before the dispatch. An attention cache needs it. With it, an output that was
     * never written is named as such, and no byte may change between strides or past TotalTensorSizeInBytes. */
    const DmlrefBuffer* initialOutputs;
} DmlrefRequest;

/* Only the library allocates one, and later releases only add members at the end. */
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
} DmlrefVerdict;

/* Any number of threads may call this. `verdict` may be null; otherwise it receives one to be freed with
 * dmlrefFreeVerdict, whatever the status, or null when memory ran out. */
DmlrefStatus dmlrefJudge(const DmlrefRequest* request, const DmlrefVerdict** verdict);

/* Takes null too. */
void dmlrefFreeVerdict(const DmlrefVerdict* verdict);

#ifdef __cplusplus
}
#endif

#endif
