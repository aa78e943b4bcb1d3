#!/usr/bin/env bash
# One Apache Kafka broker in KRaft mode, whose settings, data and log are in one folder.
#
#   run CMD...   runs CMD with a new broker, and removes it afterwards. CMD finds its address in
#                WEIR_TEST_KAFKA and its folder in WEIR_TEST_KAFKA_DIR.
#   up DIR       starts the broker in DIR, a new one if DIR has none, and prints its address
#   down DIR     kills it, and keeps its data
#
# A new broker listens on KAFKA_HOST (loopback by default). KAFKA_LISTENERS and KAFKA_ADVERTISED are
# appended to its two lists of listeners, and KAFKA_SETTINGS to its settings. KAFKA_JVM replaces the
# JVM's options. DIR is on the class path.
set -euo pipefail
# shellcheck source=scripts/env.sh
source "$(dirname "$0")/env.sh"

die() { echo "kafka.sh: $*" >&2; exit 1; }

read -ra jvm <<<"${KAFKA_JVM:--Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1}"
java=(java "${jvm[@]}" -Dorg.slf4j.simpleLogger.showDateTime=true
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info
  -Dorg.slf4j.simpleLogger.log.kafka.coordinator.transaction.TransactionMarkerChannelManager=info)

# The first of two free ports. They are below the ephemeral range, so that no client's socket takes
# one while the broker is down.
free_ports() {
  local port
  while port=$((20000 + RANDOM % 10000)); [[ $(ss -Htan "sport = :$port or sport = :$((port + 1))") ]]; do :; done
  echo "$port"
}

format() {
  local dir=$1 port
  port=$(free_ports)
  echo "${KAFKA_HOST:-127.0.0.1}:$port" >"$dir/address"
  cat >"$dir/server.properties" <<END
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://$(<"$dir/address"),CONTROLLER://127.0.0.1:$((port + 1))${KAFKA_LISTENERS:-}
advertised.listeners=PLAINTEXT://$(<"$dir/address")${KAFKA_ADVERTISED:-}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$((port + 1))
log.dirs=$dir/data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
# Tests write records dated long ago and far ahead, which the broker would delete and refuse.
log.retention.ms=-1
log.message.timestamp.after.max.ms=9223372036854775807
log.cleaner.dedupe.buffer.size=16777216
${KAFKA_SETTINGS:-}
END
  "${java[@]}" -cp "$WEIR_CACHE/kafka/*" kafka.tools.StorageTool format -c "$dir/server.properties" \
    -t "A$(head -c 15 /dev/urandom | basenc --base64url)A" >"$dir/format.log" 2>&1 || die "$(<"$dir/format.log")"
}

# Its command line tells the broker from a later process that was given the same id.
running() { [[ -e $1/pid ]] && grep -qsaF "$1/server.properties" "/proc/$(<"$1/pid")/cmdline"; }

up() {
  local dir=$1 deadline=$((SECONDS + 180))
  ! running "$dir" || die "the broker in $dir is already up"
  mkdir -p "$dir"
  [[ -e $dir/data/meta.properties ]] || format "$dir"
  : >"$dir/log"
  "${java[@]}" -cp "$WEIR_CACHE/kafka/*:$dir" kafka.Kafka "$dir/server.properties" </dev/null &>>"$dir/log" &
  echo $! >"$dir/pid"
  until grep -q 'Kafka Server started' "$dir/log"; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
      down "$dir"
      die "the broker did not start: $(tail "$dir/log")"
    fi
    sleep 0.1
  done
  cat "$dir/address"
}

down() {
  if running "$1"; then kill -KILL "$(<"$1/pid")"; fi
  while running "$1"; do sleep 0.05; done
}

run() {
  WEIR_TEST_KAFKA_DIR=$(mktemp -d -t weir-kafka.XXXXXX)
  trap 'down "$WEIR_TEST_KAFKA_DIR"; rm -rf "$WEIR_TEST_KAFKA_DIR"' EXIT
  WEIR_TEST_KAFKA=$(up "$WEIR_TEST_KAFKA_DIR")
  export WEIR_TEST_KAFKA WEIR_TEST_KAFKA_DIR
  "$@"
}

case ${1:-}:$# in
  up:2 | down:2) "$1" "$(realpath -m "$2")" ;;
  run:[2-9] | run:??*) run "${@:2}" ;;
  *) die "usage: run CMD... | up DIR | down DIR" ;;
esac
