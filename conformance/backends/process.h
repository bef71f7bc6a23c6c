#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace dmlref::conformance {

/// A shell command with pipes to its stdin and stdout. Its stderr is ours.
class Process {
public:
    /// Throws std::system_error when the shell cannot start.
    explicit Process(const std::string& command);
    /// Kills what is left of it.
    ~Process();

    /// Gives up quietly when the process is gone; the next read shows that.
    void write(std::string_view bytes);
    /// Waits for some bytes. Empty at the end of the output.
    std::string read();
    void closeInput();
    /// Ends the process and all that it started. Another thread may call this during a read or write.
    void kill();
    /// Waits for the end, and says how it came: "exit status 1", "signal 11 (Segmentation fault)".
    std::string wait();

private:
    struct Handles;
    std::unique_ptr<Handles> handles_;
};

} // namespace dmlref::conformance
