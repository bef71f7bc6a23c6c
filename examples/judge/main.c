/* Tests a kernel against the oracle: one that only rounds differently passes, and one with a bug fails. */
#include <dmlref/oracle.h>

#include <stdio.h>

enum { rows = 4, columns = 1000 };

/* A C++ test can pass its DML_OPERATOR_DESC instead. */
static const char* const desc = "{\"type\": \"DML_OPERATOR_REDUCE\", \"desc\": {\"Function\": \"SUM\", \"Axes\": [1],"
                                "\"InputTensor\": {\"DataType\": \"FLOAT32\", \"Sizes\": [4, 1000]},"
                                "\"OutputTensor\": {\"DataType\": \"FLOAT32\", \"Sizes\": [4, 1]}}}";

static float input[rows][columns];

/* Stands for a GPU's kernel that adds the first `count` elements of each row. */
static DmlrefStatus testKernel(int count) {
    float sums[rows] = {0};
    for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < count; ++column) {
            sums[row] += input[row][column];
        }
    }

    const DmlrefBuffer inputs[] = {{input, sizeof input}};
    const DmlrefBuffer outputs[] = {{sums, sizeof sums}};
    const DmlrefRequest request = {.size = sizeof request,
                                   .descJson = desc,
                                   .inputCount = 1,
                                   .inputs = inputs,
                                   .outputCount = 1,
                                   .outputs = outputs};
    const DmlrefVerdict* verdict = NULL;
    const DmlrefStatus status = dmlrefJudge(&request, &verdict);
    printf("%d columns: %s", count, verdict != NULL ? verdict->message : "out of memory\n");
    dmlrefFreeVerdict(verdict);
    return status;
}

int main(void) {
    for (int i = 0; i < rows * columns; ++i) {
        input[i / columns][i % columns] = (float)(i * 7919 % 1009) / 1009;
    }
    return testKernel(columns) == DMLREF_PASS && testKernel(columns - 1) == DMLREF_FAIL ? 0 : 1;
}
