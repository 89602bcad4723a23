#!/bin/bash
# Compiles each folder beside this script into a jar under OUT: compile.sh SPARK_JARS OUR_JARS OUT
# What extends a connector goes into that connector's folder, since it must be loaded along with it.
set -euo pipefail
here=$(dirname "$0") classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT

compile() {
  local name=$1 place=$2 sources
  mapfile -t sources < <(find "$here/$name" -name '*.java')
  # Without -proc:none, javac would run the annotation processor in Spark's copy of Log4j.
  javac --release 17 -proc:none -nowarn -cp "$spark_jars/*:$our_jars/*:$our_jars/$place/*:$classes/spark" \
    -d "$classes/$name" "${sources[@]}"
  if [[ -d $here/$name/META-INF ]]; then cp -r "$here/$name/META-INF" "$classes/$name"; fi
  mkdir -p "$out/$place"
  jar --create --file "$out/$place/sparkeks-$name.jar" -C "$classes/$name" .
}

spark_jars=$1 our_jars=$2 out=$3
compile spark ""
for folder in "$here"/*/; do
  name=$(basename "$folder")
  if [[ -d $our_jars/connectors/$name ]]; then compile "$name" "connectors/$name"; fi
done
