# System libraries. packages.txt names their packages.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# At start, each symbol is sought in the libraries in this order, and most are libcrypto's.
pkg_check_modules(LIBRARY REQUIRED IMPORTED_TARGET libcrypto>=3 sqlite3 libssl libpq>=14 hiredis)
pkg_check_modules(PROGRAM REQUIRED IMPORTED_TARGET libuv>=1.43 yaml-0.1 zlib libxxhash)

pkg_check_modules(LLHTTP QUIET IMPORTED_TARGET libllhttp>=9)
if(LLHTTP_FOUND)
  add_library(llhttp ALIAS PkgConfig::LLHTTP)
else()
  # Debian 12 has only the sources of 8.1, which accept bare CRs unless built strict.
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  add_library(llhttp STATIC
    ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
endif()
