#include "spec/lookup.h"

#include "format/names.h"

#include <algorithm>
#include <set>

namespace dmlref::conformance {
namespace {

using format::upperCase;

/// Without "torch.nn.functional.", "aten::" or "com.microsoft." before it, or ".default" or ".Tensor" after it.
std::string bareName(std::string name) {
    if (const std::size_t aten = upperCase(name).find("ATEN"); aten == 0 || name.starts_with("torch.ops.aten")) {
        name = name.substr(std::min(name.find_first_not_of(".:", aten + 4), name.size()));
        return name.substr(0, name.find('.'));
    }
    return name.substr(name.find_last_of(".:") + 1);
}

/// "avg_pool2d", "AvgPool2d" and "avg-pool2d" are one name.
std::string keyOf(const std::string& name) {
    std::string key = upperCase(bareName(name));
    std::erase_if(key, [](char letter) { return letter == '_' || letter == '-'; });
    return key;
}

/// Empty for a name without a known prefix.
std::string_view frameworkOf(const std::string& name) {
    constexpr std::pair<std::string_view, std::string_view> prefixes[] = {
        {"TORCH", "PyTorch"}, {"PYTORCH.", "PyTorch"}, {"ATEN", "PyTorch"},   {"NN.", "PyTorch"},
        {"F.", "PyTorch"},    {"WEBNN", "WebNN"},      {"BUILDER.", "WebNN"}, {"MLGRAPHBUILDER.", "WebNN"},
        {"ONNX", "ONNX"},     {"AI.ONNX", "ONNX"},     {"COM.", "ONNX"}};
    for (const auto& [prefix, framework] : prefixes) {
        if (upperCase(name).starts_with(prefix)) {
            return framework;
        }
    }
    return {};
}

/// ONNX's come first, and of several operators for one of them the oldest, which lists the others.
std::vector<Meaning> foreignNames() {
    std::vector<Meaning> names;
    for (const OperatorSchema& schema : allOperators()) {
        for (const std::string& name : onnxNamesOf(schema)) {
            names.push_back({"ONNX", name, &schema});
        }
    }
    for (const Equivalent& equivalent : allEquivalents()) {
        for (const auto& [framework, words] : equivalent.namesByFramework()) {
            for (const std::string& name : words) {
                names.push_back({framework, name, &schemaOf(equivalent.type)});
            }
        }
    }
    return names;
}

Strings sentencesOf(const OperatorSchema& schema) {
    Strings texts = {schema.name, schema.behaviour, "ONNX " + format::joined(onnxNamesOf(schema))};
    for (const Equivalent& equivalent : equivalentsOf(schema)) {
        texts.push_back(equivalent.text());
    }
    texts.insert(texts.end(), schema.openPoints.begin(), schema.openPoints.end());
    for (const FieldSchema& field : schema.fields) {
        texts.push_back(cTypeOf(field) + ' ' + field.name);
    }
    Strings sentences;
    for (const std::string& text : texts) {
        for (std::size_t start = 0; start < text.size(); start += sentences.back().size() + 1) {
            const std::size_t stop = std::min(text.find(". ", start), text.size());
            sentences.push_back(text.substr(start, stop + 1 - start));
        }
    }
    return sentences;
}

} // namespace

std::vector<Meaning> meaningsOf(const std::string& name) {
    std::vector<Meaning> meanings;
    for (const char* prefix : {"", "ELEMENT_WISE_", "ACTIVATION_"}) {
        if (const OperatorSchema* schema = format::operatorNamed(prefix + name);
            schema != nullptr && meanings.empty()) {
            meanings.push_back({"DirectML", schema->name, schema});
        }
    }
    const std::string key = keyOf(name);
    const std::string_view wanted = frameworkOf(name);
    Strings known;
    std::set<std::string> knownKeys;
    for (const Meaning& foreign : foreignNames()) {
        const auto hasItsFramework = [&](const Meaning& found) { return found.framework == foreign.framework; };
        if (!wanted.empty() && foreign.framework != wanted) {
            continue;
        }
        if (keyOf(foreign.name) == key && std::none_of(meanings.begin(), meanings.end(), hasItsFramework)) {
            meanings.push_back(foreign);
        }
        if (knownKeys.insert(keyOf(foreign.name)).second) {
            known.push_back(bareName(foreign.name));
        }
    }
    // "layer_norm" is spelled as PyTorch spells it, whatever else it resembles.
    std::stable_partition(meanings.begin(), meanings.end(), [&](const Meaning& meaning) {
        return meaning.framework == "DirectML" || upperCase(bareName(meaning.name)) == upperCase(bareName(name));
    });
    if (meanings.empty()) {
        const std::string hint = wanted.empty() ? format::didYouMeanOperator(name) : "";
        throw InvalidArgument(fmt::format("there is no operator \"{}\"{}\nRun \"dmlref spec\" for the list, or "
                                          "\"dmlref spec --search WORDS\".",
                                          name, hint.empty() ? format::didYouMean(bareName(name), known) : hint));
    }
    return meanings;
}

std::vector<SearchHit> search(std::string_view text) {
    Strings words = wordsOf(upperCase(text));
    std::erase(words, "");
    const auto wordsIn = [&](const std::string& sentence) {
        const std::string upper = upperCase(sentence);
        return std::count_if(words.begin(), words.end(),
                             [&](const std::string& word) { return upper.find(word) != std::string::npos; });
    };
    std::vector<SearchHit> findings;
    for (const OperatorSchema& schema : allOperators()) {
        const Strings sentences = sentencesOf(schema);
        if (wordsIn(format::joined(sentences, " ")) == std::ssize(words)) {
            const auto hasFewer = [&](const std::string& a, const std::string& b) { return wordsIn(a) < wordsIn(b); };
            findings.push_back({&schema, *std::max_element(sentences.begin(), sentences.end(), hasFewer)});
        }
    }
    std::stable_sort(findings.begin(), findings.end(),
                     [&](const SearchHit& a, const SearchHit& b) { return wordsIn(a.sentence) > wordsIn(b.sentence); });
    return findings;
}

} // namespace dmlref::conformance
