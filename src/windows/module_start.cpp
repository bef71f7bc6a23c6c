// What each DLL and the program do when they are loaded.
#include <clocale>

#include <windows.h>

namespace {

const struct ModuleStart {
    ModuleStart() {
        // Command lists and oneTBB's threads run this module's code after a FreeLibrary.
        HMODULE module = nullptr;
        GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                           reinterpret_cast<LPCWSTR>(this), &module);
#ifdef _MSC_VER
        // Only then does std::filesystem take narrow text as UTF-8. Each module has a C runtime of its own.
        std::setlocale(LC_CTYPE, ".UTF-8");
#endif
    }
} moduleStart;

} // namespace
