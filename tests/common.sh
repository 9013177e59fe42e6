# shellcheck shell=bash
# What the test and CI scripts share. Source it from the top of the tree.

# The user's settings may name a real store. Only ACTSTORE_TEST_CONNECTION is meant for tests.
for variable in "${!ACTSTORE_@}"; do
    [[ $variable == ACTSTORE_TEST_CONNECTION ]] || unset "$variable"
done

# install_packages LIST...: the Debian packages that the files list, and the npm packages.
install_packages() {
    sed '/^#/d' "$@" | xargs examples/install-packages.sh
    if ! cmp -s tests/package-lock.json tests/node_modules/.installed; then
        echo "Installing the npm packages of tests/package.json"
        npm ci --prefix tests --no-audit --no-fund --loglevel=error
        cp tests/package-lock.json tests/node_modules/.installed
    fi
}

# configure FOLDER [CMAKE_OPTION...]: a folder that exists keeps its generator.
configure() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$@" --log-level=WARNING \
        -DACTSTORE_BUILD_PROGRAM=ON -DACTSTORE_BUILD_TESTS=ON -DACTSTORE_WERROR=ON
}

# build FOLDER [TARGET...]
build() {
    cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
    ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --timeout 600 "${@:2}"
}
