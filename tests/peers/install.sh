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

# install_jars NAME: those that tests/peers/NAME/pom.xml needs.
install_jars() {
    local pom=tests/peers/$1/pom.xml
    install_from "$pom" "$PEERS_DIR/$1" mvn --batch-mode --quiet --file "$pom" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
        -DoutputDirectory="$PEERS_DIR/$1"
}

install_python_packages() {
    local list=tests/peers/requirements.txt
    install_from $list "$PEERS_DIR/python" /usr/bin/python3 -m pip install --quiet \
        --root-user-action=ignore --target "$PEERS_DIR/python" --requirement $list
}
