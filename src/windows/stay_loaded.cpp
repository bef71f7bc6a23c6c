// Keeps the DLL that holds this file loaded: command lists and oneTBB's threads run its code after a FreeLibrary.
#include <windows.h>

namespace {

[[gnu::constructor]] void stayLoaded() {
    HMODULE module = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       reinterpret_cast<LPCWSTR>(&stayLoaded), &module);
}

} // namespace
