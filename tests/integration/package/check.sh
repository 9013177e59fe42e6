#!/bin/bash
# Uses the built library as an outsider would: check.sh CHECK BUILD_FOLDER VERSION
set -euo pipefail
check=$1 build=$2 version=$3
source=$(cd "$(dirname "$0")/../../.." && pwd)
app=$source/tests/integration/package/app
prefix=$build/tests/integration/package/prefix
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export COSMOS_SIM_KEY=cGFja2FnZS10ZXN0

fail() {
    echo "$*" >&2
    exit 1
}

# expect ACTUAL EXPECTED
expect() {
    [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

installed() {
    find "$prefix" -name "$1"
}

# expect_layout ROOT
expect_layout() {
    local path
    for path in bin/{actstore,cosmos-sim} include/actstore/actstore.h share/man/man1/actstore.1 \
        'lib*/libactstore.'{a,so,"so.${version%%.*}","so.$version"} 'lib*/pkgconfig/actstore.pc' \
        'lib*/cmake/actstore/actstoreConfig'{,Version}.cmake; do
        [[ $(find "$1" -path "*/$path") ]] || fail "$path is missing"
    done
    [[ $("$1/bin/actstore" --version) == *"$version"* ]] || fail "the program has another version"
}

# expect_simulator ROOT: the installed program makes a store in the installed simulator.
expect_simulator() (
    coproc exec "$1/bin/cosmos-sim" --port 0
    trap 'kill "$COPROC_PID"' EXIT
    read -r -t 30 endpoint <&"${COPROC[0]}"
    export ACTSTORE_CONNECTION="AccountEndpoint=$endpoint;AccountKey=$COSMOS_SIM_KEY"
    "$1/bin/actstore" init -X writers=actstore
    expect "$("$1/bin/actstore" count guest)" 0
)

# Runs ./app_shared and ./app_static, of which only the first may need the shared library.
run_apps() {
    expect "$(./app_shared)" "$version records=1"
    expect "$(./app_static)" "$version records=1"
    [[ $(readelf -d app_shared) == *"[libactstore.so.${version%%.*}]"* ]] || fail "not shared"
    [[ $(readelf -d app_static) != *libactstore* ]] || fail "not static"
}

# The other checks use the tree after a move, to prove that nothing in it knows its place.
check_install() {
    cmake --install "$build" --prefix "$scratch/first"
    rm -rf "$prefix"
    mv first "$prefix"
    expect_layout "$prefix"
    expect_simulator "$prefix"
}

# Each library defines exactly the functions that the header declares, and needs no librdkafka.
check_exports() {
    cc -E -P "$prefix/include/actstore/actstore.h" | grep -oP '\bactstore_\w+(?=\()' |
        sort -u >declared
    nm -D --defined-only "$(installed libactstore.so)" | awk '{print $3}' | sort | diff declared -
    nm -g --defined-only "$(installed libactstore.a)" | awk '$3 {print $3}' | sort | diff declared -
    [[ $(readelf -d "$(installed libactstore.so)") != *rdkafka* ]] || fail "librdkafka is linked"
}

use_pkg_config() {
    PKG_CONFIG_LIBDIR=$(dirname "$(installed actstore.pc)")
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir "$PKG_CONFIG_LIBDIR/actstore.pc")
    export PKG_CONFIG_LIBDIR LD_LIBRARY_PATH
}

# with_flags PKG_CONFIG_OPTION COMMAND...: xargs reads the quoting that pkg-config writes.
with_flags() {
    pkg-config "$1" --cflags --libs actstore | xargs "${@:2}"
}

check_cxx() {
    use_pkg_config
    with_flags --libs c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -x c++ "$app/main.c" -o app
    expect "$(./app)" "$version records=1"
}

check_pkg_config() {
    use_pkg_config
    expect "$(pkg-config --modversion actstore)" "$version"
    with_flags --libs cc -std=c99 -Wall -Wextra -Wpedantic -Werror "$app/main.c" -o app_shared
    with_flags --static cc "$app/main.c" -o app_static -l:libactstore.a -Wl,--as-needed
    run_apps
}

check_find_package() {
    cmake -S "$app" -B . -DCMAKE_PREFIX_PATH="$prefix" -DVERSION="$version"
    cmake --build .
    run_apps
}

# The repository is made from the working tree, which may have come from a tarball.
check_fetch_content() {
    unset "${!GIT_@}"
    export GIT_CONFIG_GLOBAL=/dev/null
    git init -q -b main repository
    cp -r "$source"/{CMakeLists.txt,include,src} repository
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@localhost commit -qm Snapshot
    CFLAGS='' cmake -S "$app" -B . -G Ninja -DCMAKE_BUILD_TYPE= \
        -DREPOSITORY="file://$scratch/repository"
    cmake --build .
    run_apps

    # Nothing of ours has reached the parent project.
    local command
    command=$(ninja -t commands CMakeFiles/app_static.dir/main.c.o | tail -n 1)
    [[ $command == *main.c* && $command != *\ -[DWOgfs]* ]] || fail "flags leak: $command"
    grep -qx 'CMAKE_BUILD_TYPE:STRING=' CMakeCache.txt || fail "the build type leaks"
    expect "$(find . -maxdepth 1 -name '*actstore*' -o -name 'CPack*' -o -name 'compile_*')" ""
    [[ $(ctest -N) == *"Total Tests: 0"* ]] || fail "tests leak"
    cmake --install . --prefix "$scratch/parent"
    [[ ! -e parent ]] || fail "install rules leak"
}

# The simulator is built by default, and does not depend on the tests being built.
check_without_tests() {
    cmake -S "$source" -B . -G Ninja -DACTSTORE_BUILD_TESTS=OFF
    [[ $(ninja -t commands all) == *"-o cosmos-sim "* ]] || fail "cosmos-sim is not built"
    grep -rq --include=cmake_install.cmake bin/cosmos-sim . || fail "cosmos-sim is not installed"
}

check_deb() {
    # A manifest of its own, since the usual one may be root's.
    rm -f "$build/install_manifest_Unspecified.txt"
    cpack --config "$build/CPackConfig.cmake" -B .
    test -s "$build/install_manifest_Unspecified.txt"
    local deb=(actstore_"$version"_*.deb) depends package
    dpkg-deb --raw-extract "${deb[0]}" root
    expect_layout root/usr
    expect_simulator root/usr
    grep -q ldconfig root/DEBIAN/postinst || fail "ldconfig is not run"
    diff -r --exclude='*.env' "$source/deploy/systemd" root/usr/lib/systemd/system
    expect "$(stat -c %a "root$(cat root/DEBIAN/conffiles)")" 600
    depends=$(dpkg-deb --field "${deb[0]}" Depends)
    for package in libc6 libcurl libmurmurhash libssl libsqlite3; do
        [[ $depends == *$package* ]] || fail "$package is not among: $depends"
    done
}

"check_$check"
