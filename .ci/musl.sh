#!/bin/bash
# Builds the library with musl in build-musl/, and runs the examples on SQLite. Debian has no musl
# build of the other libraries, so its usual ones stand in.
set -euo pipefail
cd "$(dirname "$0")/.."
triple=$(gcc -dumpmachine)
lent=$PWD/build-musl/lent

# Only these, so that no header or library of glibc can be found.
mkdir -p "$lent"/{include/openssl,lib}
ln -sf /usr/include/{expat.h,expat_external.h,sqlite3.h,zlib.h,zconf.h,librdkafka,"$triple"/curl} \
    "$lent/include"
ln -sf /usr/include/{.,"$triple"}/openssl/* "$lent/include/openssl"
for module in expat libcurl libcrypto sqlite3 zlib rdkafka; do
    library=$(pkg-config --libs-only-l $module | tr -d ' ')
    ln -sf "/usr/lib/$triple/lib${library#-l}.so" "$lent/lib"
    printf 'Name: %s\nDescription:\nVersion: %s\nCflags: -I%s\nLibs: -L%s %s\n' $module \
        "$(pkg-config --modversion $module)" "$lent/include" "$lent/lib" "$library" >"$lent/$module.pc"
done

CC=musl-gcc PKG_CONFIG_LIBDIR=$lent cmake -S . -B build-musl -G Ninja --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--no-undefined \
    -DACTSTORE_{WERROR,KAFKA}=ON -DACTSTORE_{INSTALL,BUILD_{PROGRAM,EXAMPLES,SIMULATOR,TESTS}}=OFF
cmake --build build-musl --parallel "$(nproc)" -- -k 0
[[ $(readelf --dyn-syms --wide build-musl/libactstore.so) != *GLIBC* ]]

# That link showed that musl has all that we call. Debian's SQLite also wants a few of glibc's names,
# and what else is missing is never called here.
for example in harness blocking asynchronous; do
    musl-gcc -static -Iinclude examples/$example.c build-musl/libactstore.a \
        "/usr/lib/$triple"/lib{sqlite3,z,crypto}.a -o build-musl/$example \
        -Wl,--unresolved-symbols=ignore-all,-u,fcntl,--defsym=fcntl64=fcntl \
        -Wl,--defsym=__{memcpy_chk=memcpy,memmove_chk=memmove,memset_chk=memset}
    ACTSTORE_CONNECTION=:memory: build-musl/$example
done
