#!/bin/bash
# scalac.sh OPENWHISK_LIB CLASSPATH ARGUMENT...
# Runs the compiler of the Scala that those jars run on, with them added to the class path.
set -euo pipefail
shopt -s nullglob

libraries=("$1"/*scala-library-*.jar)
if [[ ${#libraries[@]} -ne 1 ]]; then
    echo "$1 should hold OpenWhisk's jars, with one scala-library among them" >&2
    exit 1
fi
version=$(basename "${libraries[0]##*scala-library-}" .jar)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cat >"$scratch/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>actstore</groupId><artifactId>scalac</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.scala-lang</groupId><artifactId>scala-compiler</artifactId>
      <version>$version</version>
    </dependency>
  </dependencies>
</project>
POM
mvn --batch-mode --quiet --file "$scratch/pom.xml" dependency:copy-dependencies \
    -DoutputDirectory="$scratch"

java -XX:TieredStopAtLevel=1 -cp "$scratch/*" scala.tools.nsc.Main -deprecation -feature -Xlint \
    -classpath "$2$(printf ':%s' "$1"/*.jar)" "${@:3}"
