# shellcheck shell=bash
# What the test and CI scripts share. Source it from the top of the tree.

# The user's settings may name a real store. Only ACTSTORE_TEST_CONNECTION is meant for tests.
for variable in "${!ACTSTORE_@}"; do
    [[ $variable == ACTSTORE_TEST_CONNECTION ]] || unset "$variable"
done

# The tests that tests/run.sh leaves out unless it is given --all.
# shellcheck disable=SC2034 # for the scripts that source this
LONG_LABELS='slow|fetches'

# project_files REGEX: those of our files whose path matches. Needs no git, so a tarball will do.
project_files() {
    find .ci bench bindings deploy examples include src tests tools -name node_modules -prune \
        -o -type f -print | grep -E "$1"
}

# install_debian_packages LIST...: each file names one package a line.
install_debian_packages() {
    cat "$@" | xargs examples/install-packages.sh
}

# install_npm_packages FOLDER...
install_npm_packages() {
    local folder
    for folder; do
        if ! cmp -s "$folder/package-lock.json" "$folder/node_modules/.installed"; then
            echo "Installing the npm packages of $folder/package.json"
            npm ci --prefix "$folder" --prefer-offline --no-audit --no-fund --loglevel=error
            cp "$folder/package-lock.json" "$folder/node_modules/.installed"
        fi
    done
}

# configure FOLDER [CMAKE_OPTION...]: a folder that exists keeps its generator.
configure() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$@" --log-level=WARNING \
        -DACTSTORE_{BUILD_{PROGRAM,TESTS,NODE},KAFKA}=ON
}

# configure_instrumented FOLDER C_FLAGS [CMAKE_OPTION...]: for sanitizers and coverage.
configure_instrumented() {
    configure "$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$2" -DACTSTORE_BUILD_EXAMPLES=OFF \
        -DACTSTORE_INSTALL=OFF "${@:3}"
}

# build FOLDER [TARGET...]
build() {
    cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# run_tests FOLDER [CTEST_OPTION...]: many tests wait for a while, so one more runs than has a core.
run_tests() {
    ctest --test-dir "$1" --parallel "$(($(nproc) + 1))" --output-on-failure --no-tests=error \
        --timeout 600 "${@:2}"
}
