#!/usr/bin/env bash
# start.sh PEER BROKER PREFETCH: builds a peer in the cache, unless that was done, and becomes it.
# The benchmarks run this; bench/harness/peer.hpp says what passes between them.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

peer=$1
shift
sources=$root/bench/peers/$peer
built=$(cache_for "$peer" <(cat "$sources"/*))

build_rascal() {
  mkdir "$built"
  cp "$sources"/* "$built"
  npm ci --prefix "$built" --ignore-scripts --no-audit --no-fund
}

build_watermill() {
  # Debian 12's Go is too old.
  if ! has go; then
    has micromamba || die "Watermill needs Go 1.23 or micromamba on the PATH"
    fetch_conda "$cache/go" go
    PATH=$cache/go/bin:$PATH
  fi
  CGO_ENABLED=0 go build -C "$sources" -buildvcs=false -o "$built/peer"
}

build_spring() {
  has javac || apt_install default-jdk-headless
  has mvn || apt_install maven
  mvn --batch-mode --quiet --file "$sources/pom.xml" dependency:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$built/jars"
  javac -cp "$built/jars/*" -d "$built" "$sources"/*.java
}

case $peer in
  rascal)
    has npm || apt_install npm
    command=(node "$built/peer.js")
    ;;
  watermill) command=("$built/peer") ;;
  spring)
    command=(java -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$built:$built/jars/*" Peer)
    ;;
  *) die "no peer is called '$peer'" ;;
esac

fetch_once "$built" "build_$peer" </dev/null
exec "${command[@]}" "$@"
