#!/bin/bash
# Builds the Maven artifact, installs it into a scratch repository, and tests the jar from there.
# Takes the path of cosmos-sim.
set -euo pipefail
export COSMOS_SIM=$1
here=$(realpath "$(dirname "$0")")
app=$(mktemp -d)
trap 'rm -rf "$app"' EXIT
cd "$app"
QUICK=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

# Maven's plugins come from the user's own repository, which gains no copy of actstore.
cp -r "$here/../../../../bindings/java" source
# shellcheck disable=SC2016 # Maven expands these.
MAVEN_OPTS=${QUICK[*]} mvn --batch-mode --quiet --file source package \
    org.apache.maven.plugins:maven-install-plugin:3.1.2:install-file -DpomFile=pom.xml \
    -Dfile='${project.build.directory}/${project.build.finalName}.jar' \
    -DlocalRepositoryPath="$app/repository" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -DoutputDirectory="$app/dependencies"
rm -r source
CLASSPATH=$(printf %s: repository/actstore/actstore/*/*.jar dependencies/*.jar)
export CLASSPATH=$CLASSPATH/usr/share/java/gson.jar:classes

javac "${QUICK[@]/#/-J}" -encoding UTF-8 -d classes "$here"/*.java
java "${QUICK[@]}" -Dfile.encoding=US-ASCII CasesTest "$here/../cases.json"
java "${QUICK[@]}" ParticularsTest "$here/../cases.json"
