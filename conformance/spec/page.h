#pragma once

#include "spec/notes.h"

namespace dmlref::conformance {

enum class Markup { Terminal, Markdown };

/// Lays out plain text for a terminal or as Markdown.
class Page {
public:
    explicit Page(Markup markup) : markup_(markup) {}

    /// Level 1 is the title of a file, 2 that of an operator, and 3 that of a section.
    void heading(int level, std::string_view title);
    void paragraph(std::string_view text);
    void list(const Strings& items);
    /// The first row names the columns. On a terminal, the last column wraps.
    void table(const std::vector<Strings>& rows);
    void code(const Strings& lines);

    const std::string& text() const { return text_; }

private:
    void startBlock();
    /// Starts with `lead`, and indents further lines by its length.
    void wrap(std::string_view lead, std::string_view text);

    Markup markup_;
    std::string text_;
    bool followsSectionHeading_ = false;
};

/// All that `dmlref spec` says of one operator.
void describeOperator(const OperatorSchema& schema, Page& page);

/// The same facts as one JSON object, whose closing brace has this indent.
std::string operatorJson(const OperatorSchema& schema, int indent);

/// The tag of that JSON.
inline constexpr std::string_view specFormat = "dmlref-spec/1";

/// Where the table's text comes from.
inline constexpr std::string_view specCredit = "Model-written from Microsoft's DirectML documentation (CC BY 4.0) and "
                                               "the source of its clients, and never checked "
                                               "against DirectML itself.";

} // namespace dmlref::conformance
