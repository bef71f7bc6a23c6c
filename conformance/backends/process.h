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

    /// Gives up quietly when the process is gone or killed; the next read shows that.
    void write(std::string_view bytes);
    /// Waits for some bytes. Empty at the end of the output, and once it has crashed or was killed.
    std::string read();
    void closeInput();
    /// Ends the process and all that it started, detached or not. Another thread may call this to end a read or write.
    void kill();

    struct End {
        bool isSuccess;
        /// "exit status 1", "signal 11 (Segmentation fault)"
        std::string text;
    };
    End wait();

private:
    struct Handles;
    std::unique_ptr<Handles> handles_;
};

} // namespace dmlref::conformance
