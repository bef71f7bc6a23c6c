#include "generate/models.h"

#include <iterator>
#include <sstream>

namespace dmlref::generate {
namespace {

struct Row {
    /// Names, with spaces between.
    const char* operators;
    const char* name;
    /// "dimension:size" and "choice=value", as the operators' recipes call them; "exact" and "whole" for those styles
    /// of data; "wide" and "narrow" for Model::turn.
    const char* plan;
};

constexpr const char* attention = "MULTIHEAD_ATTENTION MULTIHEAD_ATTENTION1";
constexpr const char* softmax = "ACTIVATION_SOFTMAX ACTIVATION_SOFTMAX1 ACTIVATION_LOG_SOFTMAX1";
constexpr const char* normalization = "MEAN_VARIANCE_NORMALIZATION1 MEAN_VARIANCE_NORMALIZATION2";
constexpr const char* maxPooling = "MAX_POOLING MAX_POOLING1 MAX_POOLING2";
constexpr const char* averagePooling = "AVERAGE_POOLING AVERAGE_POOLING1";
constexpr const char* resampling = "UPSAMPLE_2D RESAMPLE RESAMPLE1 RESAMPLE2 RESAMPLE3";

// Where a whole layer would take many megabytes, a row keeps its long sums and has fewer outputs.
constexpr Row rows[] = {
    {"GEMM", "llm-decode", "form=one-row k:4096 n:512 TransB=transpose narrow"},
    {"GEMM", "llm-down-projection", "form=one-row k:14336 n:96 exact"},
    {"GEMM", "small-llm-decode", "form=one-row k:1088 n:1088 exact wide"},
    {"GEMM", "speculative-decode", "m:5 k:1088 n:1088 wide"},
    {"GEMM", "llm-prefill", "m:144 k:4096 n:136"},
    {"GEMM", "vocabulary-projection", "form=one-row k:32 n:32000 TransB=transpose exact"},
    {"GEMM", "bert-projection", "m:384 k:768 n:768 CTensor=present exact"},
    {"GEMM", "attention-scores", "matrices:12 m:197 k:64 n:197 TransB=transpose"},
    {"GEMM", "weight-gradient", "m:64 k:8192 n:48 TransA=transpose exact"},
    {"GEMM", "square", "m:1040 k:40 n:1040 exact"},
    {"MATRIX_MULTIPLY_INTEGER QUANTIZED_LINEAR_MATRIX_MULTIPLY MATRIX_MULTIPLY_INTEGER_TO_FLOAT", "bert-projection",
     "m:128 k:768 n:384"},

    {"CONVOLUTION", "resnet-stem", "channels:3 filters:64 height:112 width:112 window=7 stride=2"},
    {"CONVOLUTION", "resnet-block", "batch:2 channels:64 filters:64 height:56 width:56 BiasTensor=present exact"},
    {"CONVOLUTION", "resnet-deep", "channels:256 filters:256 height:14 width:14"},
    {"CONVOLUTION", "resnet-bottleneck", "form=pointwise channels:2048 filters:160 height:7 width:7 exact"},
    {"CONVOLUTION", "resnext-groups", "groups=32 channels:4 filters:4 height:28 width:28 exact"},
    {"CONVOLUTION", "mobilenet-depthwise", "form=depthwise channels:144 height:28 width:28 stride=2 exact"},
    {"CONVOLUTION", "convnext-depthwise", "form=depthwise channels:768 height:7 width:7 window=7 BiasTensor=present"},
    {"CONVOLUTION", "vit-patches", "channels:3 filters:96 height:14 width:14 window=16 stride=16 padding=0"},
    {"CONVOLUTION", "whisper-stem", "rank=3 channels:80 filters:48 width:3000 exact"},
    {"CONVOLUTION", "unet-upsampling", "form=transposed channels:64 filters:128 height:28 width:28 window=2 exact"},
    {"CONVOLUTION_INTEGER QUANTIZED_LINEAR_CONVOLUTION", "resnet-deep", "channels:256 filters:64 height:14 width:14"},

    {attention, "llm-decode", "form=past heads:2 past:2048 queries:1 head-size:128"},
    {attention, "llm-long-context", "form=one-query heads:1 keys:8200 head-size:64"},
    {attention, "bert", "batch:2 heads:4 queries:384 keys:384 head-size:64 MaskType=key-sequence-length"},
    {attention, "vit", "heads:6 queries:197 keys:197 head-size:64"},
    {attention, "whisper-cross", "heads:2 queries:136 keys:1500 head-size:64"},
    {attention, "diffusion-cross", "heads:2 queries:4096 keys:77 head-size:40"},
    {"MULTIHEAD_ATTENTION1", "llm-grouped-cache", "form=cache heads:2 group=4 past:2048 queries:1 head-size:128"},

    {softmax, "llama-vocabulary", "rows:4 length:32000"},
    {softmax, "gpt2-vocabulary", "rows:1 length:50257"},
    {softmax, "qwen-vocabulary", "rows:3 length:151936"},
    {"ACTIVATION_SOFTMAX ACTIVATION_SOFTMAX1", "attention-scores", "rows:2100 length:512"},
    {"ACTIVATION_SOFTMAX1", "segmentation", "form=columns length:21 columns:16384"},
    {"TOP_K TOP_K1", "llama-vocabulary", "rows:4 length:32000 k=50"},
    {"TOP_K TOP_K1", "qwen-vocabulary", "rows:2 length:151936 k=40"},
    {"TOP_K TOP_K1", "expert-routing", "rows:2048 length:64 k=8"},
    {"TOP_K TOP_K1", "detections", "rows:1 length:8400 k=300"},
    {"ARGMAX", "qwen-vocabulary", "rows:8 length:151936"},
    {"CUMULATIVE_SUMMATION", "qwen-vocabulary", "rows:2 length:151936 exact"},
    {"CUMULATIVE_SUMMATION", "mask-offsets", "rows:1 length:1100000 exact wide"},
    {"REDUCE", "loss", "Function=sum rows:1 length:1100000 exact"},
    {"REDUCE", "gradient-norm", "Function=l2 rows:1 length:1100000"},
    {"REDUCE", "quantization-range", "Function=max rows:1 length:1100000"},
    {"REDUCE", "bias-gradient", "Function=sum form=columns length:1024 columns:768 exact"},
    {"REDUCE", "layer-mean", "Function=average rows:136 length:4096"},

    {normalization, "bert-layer", "rows:384 length:768 ScaleTensor=present BiasTensor=present"},
    {normalization, "llm-layer", "rows:40 length:4096 ScaleTensor=present BiasTensor=present"},
    {normalization, "diffusion-groups", "rows:4 length:163840"},
    {"MEAN_VARIANCE_NORMALIZATION2", "llm-rms", "rows:9 length:8192 ScaleTensor=present UseMean=0"},
    {"MEAN_VARIANCE_NORMALIZATION", "style-transfer", "channels:8 height:256 width:256"},
    {"BATCH_NORMALIZATION BATCH_NORMALIZATION_TRAINING", "resnet", "batch:4 channels:128 height:28 width:28"},

    {maxPooling, "resnet-stem", "channels:32 height:56 width:56 stride=2"},
    {maxPooling, "yolo-pyramid", "channels:256 height:20 width:20 window=13"},
    {averagePooling, "resnet-head", "form=global batch:2 channels:2048 height:7 width:7"},
    {averagePooling, "squeeze-excite", "form=global channels:32 height:112 width:112 exact"},
    {resampling, "unet", "channels:32 height:64 width:64 InterpolationMode=nearest-neighbor"},
    {resampling, "video-frame", "channels:1 height:360 width:640 InterpolationMode=linear"},

    {"GATHER", "token-embedding", "entries:32000 width:40 indices:512"},
    {"GATHER", "wide-embedding", "entries:100 width:4096 indices:72"},
    {"JOIN", "cache-append", "form=columns rows:2 length:2049 columns:128"},
    {"LSTM GRU", "speech", "steps:50 batch:2 inputs:80 hidden:128"},

    {"ELEMENT_WISE_IDENTITY ELEMENT_WISE_MULTIPLY CAST ACTIVATION_GELU ACTIVATION_SIGMOID", "llm-feed-forward",
     "height:77 width:14336"},
    // More than 65,535 thread groups of 64 elements, and of 256.
    {"ELEMENT_WISE_ADD ACTIVATION_RELU", "feature-map", "channels:65 height:255 width:255 whole wide"},
    {"ACTIVATION_RELU", "large-feature-map", "channels:65 height:511 width:511 whole narrow"},
};

std::vector<std::string> wordsOf(const char* text) {
    std::istringstream stream(text);
    return {std::istream_iterator<std::string>(stream), {}};
}

Model modelOf(const Row& row) {
    Model model = {row.name};
    for (const std::string& word : wordsOf(row.plan)) {
        const std::size_t mark = word.find_first_of(":=");
        if (word == "wide" || word == "narrow") {
            model.turn = word == "wide" ? 0 : 1;
        } else if (mark == std::string::npos) {
            model.style = word == "exact" ? Style::Exact : Style::Whole;
        } else if (word[mark] == ':') {
            model.plan.sizes[word.substr(0, mark)] = std::stoll(word.substr(mark + 1));
        } else {
            model.plan.choices[word.substr(0, mark)] = word.substr(mark + 1);
        }
    }
    return model;
}

} // namespace

std::vector<Model> modelsOf(const OperatorSchema& schema) {
    std::vector<Model> models;
    for (const Row& row : rows) {
        for (const std::string& name : wordsOf(row.operators)) {
            if (name == schema.name) {
                models.push_back(modelOf(row));
            }
        }
    }
    return models;
}

} // namespace dmlref::generate
