#include "command/terminal.h"
#include "format/names.h"
#include "probe/tables.h"

namespace dmlref::conformance {
namespace {

constexpr std::pair<const char*, probe::Table (*)(probe::Subject&, const probe::Types&)> parts[] = {
    {"sums", probe::probeSums},
    {"algorithms", probe::probeAlgorithms},
    {"elements", probe::probeElements},
    {"functions", probe::probeFunctions}};

constexpr DataType probedTypes[] = {DataType::Float32, DataType::Float16, DataType::Bfloat16, DataType::Float8E4m3fn,
                                    DataType::Float8E5m2};

bool isChosen(const std::vector<std::string>& chosen, const std::string& name) {
    return chosen.empty() || std::count(chosen.begin(), chosen.end(), name) != 0;
}

/// Each line as a comment of a profile.
std::string commented(std::string_view text) {
    std::string comment;
    for (std::size_t start = 0; start < text.size();) {
        const std::size_t end = std::min(text.find('\n', start), text.size());
        comment.append(end == start ? "#" : "# ").append(text.substr(start, end - start)) += '\n';
        start = end + 1;
    }
    return comment;
}

std::string declarationsOf(const oracle::Profile& profile) {
    std::string text = profile.text();
    for (std::size_t at = text.find("; "); at != std::string::npos; at = text.find("; ")) {
        text.replace(at, 2, "\n");
    }
    return text + '\n';
}

class ProbeCommand : public Command {
public:
    std::string summary() const override { return "Measure a backend's arithmetic, and write it as a profile"; }

    Options options() override {
        std::vector<std::string> typeNames;
        for (const DataType type : probedTypes) {
            typeNames.push_back(toString(type));
        }
        std::vector<std::string> partNames;
        for (const auto& part : parts) {
            partNames.emplace_back(part.first);
        }
        return backend_.options() +
               Options{{"--out", &out_, "Write the profile there, for --profile", "FILE"},
                       {"--type", &types_, "Only this type; may be repeated", "", false, typeNames},
                       {"--part", &parts_, "Only this table; may be repeated", "", false, partNames}};
    }

    int run() override {
        // A path that cannot be written is found before the work is done.
        std::optional<format::AtomicFile> file;
        if (!out_.empty()) {
            file.emplace(out_);
        }
        const std::unique_ptr<Backend> backend = backend_.open();
        probe::Subject subject(*backend);
        say(fmt::format("The arithmetic of {}\n", backend->description()));
        const bool hasMeasured = measure(subject);
        for (const auto& [type, labels] : subject.lacking()) {
            say(fmt::format("\nNot supported in {}: {}\n", type, format::joined(labels)));
        }
        std::vector<std::string> faults = subject.faults();
        if (std::string ending = backend->close(); !ending.empty()) {
            faults.push_back(std::move(ending));
        }
        for (const std::string& fault : faults) {
            say(fmt::format("\nFAULT {}\n", fault));
        }
        if (!hasMeasured) {
            warn("nothing was measured, as the backend gave no result for any probe");
            return exitTrouble;
        }
        const std::string declarations = declarationsOf(subject.profile());
        print("\nProfile:\n" + declarations);
        if (file) {
            file->write(commented(said_) + '\n' + declarations);
            file->commit();
        }
        print(file ? fmt::format("\nJudge under it with --profile {}\n", printable(shellQuoted(out_)))
                   : "\nTo write it for --profile, add --out FILE.\n");
        return faults.empty() ? exitSuccess : exitCaseFailed;
    }

private:
    /// Whether any table has a row.
    bool measure(probe::Subject& subject) {
        probe::Types types;
        std::copy_if(std::begin(probedTypes), std::end(probedTypes), std::back_inserter(types),
                     [&](DataType type) { return isChosen(types_, toString(type)); });
        bool hasRows = false;
        for (const auto& [name, probePart] : parts) {
            if (!isChosen(parts_, name)) {
                continue;
            }
            if (const probe::Table table = probePart(subject, types); table.rows.size() > 1) {
                say('\n' + table.text());
                hasRows = true;
            }
        }
        return hasRows;
    }

    /// Prints, and keeps the text for the head of the file.
    void say(const std::string& text) {
        said_ += printable(text);
        print(printable(text));
    }

    BackendOptions backend_;
    std::string out_;
    std::vector<std::string> types_;
    std::vector<std::string> parts_;
    std::string said_;
};

} // namespace

std::unique_ptr<Command> probeCommand() {
    return std::make_unique<ProbeCommand>();
}

} // namespace dmlref::conformance
