# shellcheck shell=bash
# Puts other people's programs in build-peers/, for tests/peers.sh and bench/client/run.sh.
# Source it from the top of the tree, after tests/common.sh.

export PEERS_DIR=$PWD/build-peers

# install_from LIST FOLDER COMMAND...: runs the command unless it has filled FOLDER from that list.
install_from() {
    if ! cmp -s "$1" "$2/.installed"; then
        echo "Installing the packages of $1"
        rm -rf "$2"
        "${@:3}"
        cp "$1" "$2/.installed"
    fi
}

# install_jars NAME: those that tests/peers/NAME/pom.xml needs. Two Mavens must not download at once.
install_jars() {
    local pom=tests/peers/$1/pom.xml
    mkdir -p "$PEERS_DIR"
    install_from "$pom" "$PEERS_DIR/$1" flock "$PEERS_DIR" mvn --batch-mode --quiet --file "$pom" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
        -DoutputDirectory="$PEERS_DIR/$1"
}

install_python_packages() {
    local list=tests/peers/requirements.txt
    install_from $list "$PEERS_DIR/python" /usr/bin/python3 -m pip install --quiet \
        --root-user-action=ignore --target "$PEERS_DIR/python" --requirement $list
}

# The programs that drive the Java SDK. They are checked here, since .ci/lint.sh lacks the jars.
build_java_clients() {
    install_jars java
    javac -Xlint:all -Werror -encoding UTF-8 -cp "$PEERS_DIR/java/*" -d "$PEERS_DIR/classes" \
        tests/peers/java/*.java bench/client/*.java
}

# build_rust [CARGO_OPTION...]: Clippy compiles our own files, which spares it a pass of its own
# over the SDK.
build_rust() {
    if ! type cargo clippy-driver &>/dev/null; then
        echo "Microsoft's Rust SDK needs Rust 1.88 or later, with Clippy; install it with rustup" >&2
        return 1
    fi
    echo "Building the Rust SDK"
    RUSTC_WORKSPACE_WRAPPER=clippy-driver cargo build --quiet --locked \
        --manifest-path tests/peers/rust/Cargo.toml --target-dir "$PEERS_DIR/rust" "$@"
}
