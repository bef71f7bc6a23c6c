#include "command/command.h"
#include "command/terminal.h"
#include "format/files.h"
#include "format/json_text.h"
#include "format/names.h"
#include "spec/languages.h"
#include "spec/lookup.h"
#include "spec/page.h"

#include <algorithm>
#include <map>

namespace dmlref::conformance {
namespace {

using Operators = std::vector<const OperatorSchema*>;

/// Says what else a name means, as the page that follows is that of its first meaning alone.
std::string otherMeanings(const std::string& name) {
    const std::vector<Meaning> meanings = meaningsOf(name);
    std::string text;
    for (const Meaning& other : meanings) {
        if (other.schema != meanings[0].schema) {
            text += fmt::format("For {}'s {}, see {}.\n", other.framework, other.name, other.schema->name);
        }
    }
    return text;
}

std::string findingsFor(const std::string& words, bool asJson) {
    std::vector<Strings> rows = {{"operator", "text"}};
    Strings objects;
    for (const SearchHit& finding : search(words)) {
        rows.push_back({finding.schema->name, finding.sentence});
        objects.push_back(
            format::JsonObject().addText("name", finding.schema->name).addText("text", finding.sentence).text());
    }
    require(!objects.empty(), "--search", '"' + words + '"', "no operator's text holds all of these words");
    if (asJson) {
        return format::JsonObject().addText("format", specFormat).add("found", format::jsonList(objects, 2)).text(0) +
               '\n';
    }
    Page page(Markup::Terminal);
    page.table(rows);
    return page.text();
}

/// By family, each in alphabetical order.
std::map<std::string, Operators> families() {
    std::map<std::string, Operators> result;
    for (const OperatorSchema& schema : allOperators()) {
        result[schema.family].push_back(&schema);
    }
    for (auto& [family, operators] : result) {
        std::sort(operators.begin(), operators.end(),
                  [](const OperatorSchema* a, const OperatorSchema* b) { return std::string_view(a->name) < b->name; });
    }
    return result;
}

std::string operatorList() {
    std::vector<Strings> rows = {{"operator", "family", "since", "ONNX"}};
    for (const auto& [family, operators] : families()) {
        for (const OperatorSchema* schema : operators) {
            rows.push_back({schema->name, family, levelName(schema->since), format::joined(onnxNamesOf(*schema))});
        }
    }
    Page page(Markup::Terminal);
    page.table(rows);
    return page.text();
}

std::string pagesOf(const Operators& operators, Page page) {
    for (const OperatorSchema* schema : operators) {
        describeOperator(*schema, page);
    }
    return page.text();
}

std::string listJson(const Operators& operators) {
    Strings objects;
    for (const OperatorSchema* schema : operators) {
        objects.push_back(operatorJson(*schema, 4));
    }
    return format::JsonObject().addText("format", specFormat).add("operators", format::jsonList(objects, 2)).text(0);
}

void writeReference(const format::Path& folder) {
    const std::string notice = "<!-- Generated from data/operators/ by: dmlref spec --markdown docs/operators -->\n\n";
    std::string index = fmt::format("{}# Operator reference\n\n{}\n\n| operator | family | since | ONNX |\n"
                                    "| --- | --- | --- | --- |\n",
                                    notice, specCredit);
    for (const auto& [family, operators] : families()) {
        Page page(Markup::Markdown);
        page.heading(1, "Operators: " + family);
        page.paragraph(specCredit);
        format::writeFile(folder / (family + ".md"), notice + pagesOf(operators, page));
        for (const OperatorSchema* schema : operators) {
            std::string anchor = schema->name;
            std::transform(anchor.begin(), anchor.end(), anchor.begin(),
                           [](unsigned char c) { return std::tolower(c); });
            index += fmt::format("| [{}]({}.md#{}) | {} | {} | {} |\n", schema->name, family, anchor, family,
                                 levelName(schema->since), format::joined(onnxNamesOf(*schema)));
        }
    }
    format::writeFile(folder / "README.md", index);
}

class SpecCommand final : public Command {
public:
    std::string summary() const override { return "Look an operator up, or list them all."; }

    Options options() override {
        Strings languages;
        for (const Language& language : allLanguages()) {
            languages.emplace_back(language.name);
        }
        return {{"OPERATOR", &names_,
                 "Such as gru, DML_OPERATOR_GRU, DML_GRU_OPERATOR_DESC, or a PyTorch, ONNX or WebNN name."},
                {"--search", &words_, "List the operators whose text holds all these words.", "WORDS"},
                {"--json", &asJson_, "Print JSON."},
                {"--lang", &language_, "Print the desc structs in another language.", "", false, languages},
                {"--markdown", &folder_, "Write the whole reference there, a page per family.", "FOLDER"}};
    }

    int run() override {
        if (int{asJson_} + int{!language_.empty()} + int{!folder_.empty()} > 1) {
            throw InvalidArgument("give only one of --json, --lang and --markdown");
        }
        if (!words_.empty()) {
            if (!language_.empty() || !folder_.empty()) {
                throw InvalidArgument("--search goes with neither --lang nor --markdown");
            }
            print(findingsFor(format::joined(Strings{words_} + names_, " "), asJson_));
        } else if (folder_.empty()) {
            print(answer());
        } else if (names_.empty()) {
            writeReference(folder_);
        } else {
            throw InvalidArgument("--markdown writes the pages of all operators, and takes no name");
        }
        return exitSuccess;
    }

private:
    /// Those named, each once; without a name, all.
    Operators chosen() const {
        Operators operators;
        for (const std::string& name : names_) {
            if (const OperatorSchema* schema = meaningsOf(name)[0].schema;
                std::count(operators.begin(), operators.end(), schema) == 0) {
                operators.push_back(schema);
            }
        }
        if (names_.empty()) {
            for (const OperatorSchema& schema : allOperators()) {
                operators.push_back(&schema);
            }
        }
        return operators;
    }

    std::string answer() const {
        const Operators operators = chosen();
        for (const Language& language : allLanguages()) {
            if (language.name == language_) {
                return declarationsIn(language, operators);
            }
        }
        if (asJson_) {
            return (names_.size() == 1 ? operatorJson(*operators[0], 0) : listJson(operators)) + '\n';
        }
        if (names_.empty()) {
            return operatorList();
        }
        Page credit(Markup::Terminal);
        credit.heading(3, "Source");
        credit.paragraph(specCredit);
        std::string hints;
        for (const std::string& name : names_) {
            hints += otherMeanings(name);
        }
        return hints + (hints.empty() ? "" : "\n") + pagesOf(operators, Page(Markup::Terminal)) + '\n' + credit.text();
    }

    Strings names_;
    std::string words_;
    bool asJson_ = false;
    std::string language_;
    std::string folder_;
};

} // namespace

std::unique_ptr<Command> specCommand() {
    return std::make_unique<SpecCommand>();
}

} // namespace dmlref::conformance
