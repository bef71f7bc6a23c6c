#include "probe/tables.h"

namespace dmlref::probe {

std::string Table::text() const {
    std::vector<std::size_t> widths(rows[0].size());
    for (const std::vector<std::string>& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], row[column].size());
        }
    }
    std::string text;
    for (const std::vector<std::string>& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            const bool isLast = column + 1 == row.size();
            text += fmt::format("{:{}}", row[column].empty() ? "-" : row[column], isLast ? 1 : widths[column] + 2);
        }
        text += '\n';
    }
    return text;
}

Table tableByType(Subject& subject, const Types& types, const char* title, const std::vector<std::string>& names,
                  FunctionRef<std::string(std::size_t row, DataType)> measure) {
    Types columns = types;
    std::erase_if(columns, [](DataType type) { return bitsOf(type) == 8; });
    Table table{{{title}}};
    for (const DataType type : columns) {
        table.rows[0].push_back(toString(type));
    }
    for (std::size_t row = 0; row < names.size(); ++row) {
        std::vector<std::string> cells = {names[row]};
        bool hasResult = false;
        for (const DataType type : columns) {
            cells.emplace_back();
            subject.attempt(names[row], type, [&] {
                cells.back() = measure(row, type);
                hasResult = true;
            });
        }
        if (hasResult) {
            table.rows.push_back(std::move(cells));
        }
    }
    return table;
}

} // namespace dmlref::probe
