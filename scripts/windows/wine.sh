# shellcheck shell=bash
# A Wine prefix of our own. Sourced by test-windows.

create_wine_prefix() {
  wineboot --init >"$cache/wineboot.log" 2>&1 9>&- || fail "Wine does not start: see $cache/wineboot.log"
  wineserver --wait
}

prepare_wine() {
  need_packages wine wine64
  # No dialog may wait for a click: neither an installer's nor the debugger's. DLLs beside a program go before Wine's.
  export WINEPREFIX=$cache/wine WINEDEBUG=${WINEDEBUG:--all}
  export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe,winemenubuilder.exe=;d3d12,dxgi,dxcore,directml=n,b'
  cached "$WINEPREFIX" create_wine_prefix
  # Debian's server leaves with its last program, and one that starts just then fails. So it stays for a while.
  wineserver --wait
  wineserver --persistent=5 >/dev/null 2>&1
}
