#include "spec/page.h"

#include "format/names.h"

#include <utility>

namespace dmlref::conformance {
namespace {

constexpr std::size_t terminalWidth = 100;
constexpr std::size_t markdownWidth = 120;

/// Formulas are full of characters that Markdown would take for markup. An underscore within a word is safe.
std::string escaped(std::string_view text) {
    std::string result;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const bool startsLink = text[i] == '(' && i > 0 && text[i - 1] == ']';
        const bool mayStartTag = text[i] == '<' && i + 1 < text.size() && text[i + 1] != ' ' && text[i + 1] != '=';
        if (startsLink || mayStartTag || std::string_view("\\*|`~").find(text[i]) != std::string_view::npos) {
            result += '\\';
        }
        result += text[i];
    }
    return result;
}

/// At the start of a line, Markdown would make a list, quotation or heading of such a word.
bool opensBlock(std::string_view word) {
    const std::size_t digits = word.find_first_not_of("0123456789");
    const bool isNumbering = digits > 0 && digits + 1 == word.size() && (word.back() == '.' || word.back() == ')');
    return isNumbering || word == "-" || word == "+" || word == "=" || word.starts_with('>') || word.starts_with('#');
}

} // namespace

void Page::startBlock() {
    if (!std::exchange(followsSectionHeading_, false) && !text_.empty()) {
        text_ += '\n';
    }
}

void Page::wrap(std::string_view lead, std::string_view text) {
    const bool isMarkdown = markup_ == Markup::Markdown;
    std::string line(lead);
    for (const std::string& word : wordsOf(isMarkdown ? escaped(text) : text)) {
        const bool fits = line.size() + 1 + word.size() <= (isMarkdown ? markdownWidth : terminalWidth);
        if (line.size() == lead.size()) {
            line += word;
        } else if (fits || (isMarkdown && opensBlock(word))) {
            line += ' ' + word;
        } else {
            text_ += std::exchange(line, std::string(lead.size(), ' ') + word) + '\n';
        }
    }
    text_ += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
}

void Page::heading(int level, std::string_view title) {
    startBlock();
    if (markup_ == Markup::Markdown) {
        text_ += fmt::format("{} {}\n", std::string(level, '#'), title);
    } else if (level < 3) {
        text_ += fmt::format("{}\n{}\n", title, std::string(title.size(), '='));
    } else {
        text_ += fmt::format("{}\n", title);
        followsSectionHeading_ = true;
    }
}

void Page::paragraph(std::string_view text) {
    startBlock();
    wrap(markup_ == Markup::Markdown ? "" : "  ", text);
}

void Page::list(const Strings& items) {
    startBlock();
    for (const std::string& item : items) {
        wrap(markup_ == Markup::Markdown ? "- " : "  - ", item);
    }
}

void Page::table(const std::vector<Strings>& rows) {
    startBlock();
    const std::size_t columns = rows[0].size();
    if (markup_ == Markup::Markdown) {
        for (const Strings& row : rows) {
            for (const std::string& cell : row) {
                text_ += cell.empty() ? "| " : "| " + escaped(cell) + ' ';
            }
            text_ += &row == rows.data() ? "|\n| " + format::joined(Strings(columns, "---"), " | ") + " |\n" : "|\n";
        }
        return;
    }
    std::vector<std::size_t> widths(columns - 1);
    for (const Strings& row : rows) {
        for (std::size_t column = 0; column < widths.size(); ++column) {
            widths[column] = std::max(widths[column], row[column].size());
        }
    }
    for (const Strings& row : rows) {
        std::string lead = "  ";
        for (std::size_t column = 0; column < widths.size(); ++column) {
            lead += fmt::format("{:{}}  ", row[column], widths[column]);
        }
        wrap(lead, row.back());
    }
}

void Page::code(const Strings& lines) {
    startBlock();
    if (markup_ == Markup::Markdown) {
        text_ += "```text\n" + format::joined(lines, "\n") + "\n```\n";
    } else {
        text_ += "  " + format::joined(lines, "\n  ") + "\n";
    }
}

} // namespace dmlref::conformance
