#!/usr/bin/env bash
# Installs Weir in a throwaway cluster, runs the shop example on a real broker under a steady load,
# and shows that the sink topic and every sidecar have the exact totals.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
source scripts/env.sh

if [[ ${1:-} != --inside ]]; then
  cargo build --locked --workspace --bin weir
  exec scripts/with-cluster.sh scripts/cluster-demo.sh --inside
fi

namespace=weir-demo
scratch=$(mktemp -d)
forwards=()
kubectl() { command kubectl --namespace $namespace "$@"; }
say() { printf '\n\033[1m%s\033[0m\n' "$*"; }
show() { echo "\$ $*" && "$@"; }
finish() {
  kill "${forwards[@]}" 2>/dev/null || true
  helm uninstall weir --namespace $namespace --ignore-not-found >/dev/null
  command kubectl delete namespace $namespace --wait=false --ignore-not-found >/dev/null
  rm -rf "$scratch"
}
trap finish EXIT

await() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*${found:+, which last gave $found}" >&2 && exit 1; }
    sleep 0.5
  done
}

# Sets $address to a local port that leads to the HTTP API of $1.
forward() {
  local log=$scratch/${1##*/}
  env kubectl --namespace $namespace port-forward --address 127.0.0.1 "$1" :8088 >"$log" &
  forwards+=($!)
  await grep -qs Forwarding "$log"
  address=$(awk '{ print $3; exit }' "$log")
}

post() {
  curl --silent --fail --noproxy '*' --oauth2-bearer "$token" --header 'Content-Type: application/json' \
    --data "$2" "http://$address$1" "${@:3}"
}
run() { post /ksql "{\"ksql\": \"$1\"}" >/dev/null; }

say "Installing the operator"
show helm install weir charts/weir --namespace $namespace --create-namespace --wait \
  --set "image.repository=${WEIR_TEST_IMAGE%:*},image.tag=${WEIR_TEST_IMAGE##*:}" \
  --set defaults.workerResources.requests.memory=64Mi

say "Applying the queries, before their sources and their connection"
kubectl apply -f - <<'END'
apiVersion: weir.dev/v1alpha1
kind: StreamQuery
metadata: {name: large-orders}
spec: {sql: "CREATE STREAM large_orders AS SELECT * FROM orders WHERE total > 50;"}
END
show kubectl apply -f examples/shop/resources.yaml
show kubectl scale materializedtable/revenue --replicas=2
kubectl apply -f - <<END
apiVersion: weir.dev/v1alpha1
kind: KafkaConnection
metadata: {name: default}
spec:
  bootstrapServers: ["$WEIR_TEST_KAFKA"]
  gateway: {allowInserts: true}
END
show kubectl wait weir --all --for=condition=Ready --timeout=3m
show kubectl get weir,pods

say "Inserting orders through the gateway for half a minute"
token=$(kubectl get secret default-gateway-token --template='{{.data.token | base64decode}}')
forward service/default-gateway
countries=(BR DE GB JP NG US)
declare -A orders totals
for id in "${!countries[@]}"; do
  await run "INSERT INTO customers (ROWTIME, id, country) VALUES (1, 'c$id', '${countries[id]}');"
done
for ((number = 1, end = SECONDS + 30; SECONDS < end; number++)); do
  id=$((number % ${#countries[@]})) total=$((RANDOM % 99 + 1))
  country=${countries[id]}
  run "INSERT INTO orders (customer, id, placed, total) VALUES ('c$id', $number, '$(date -u +%FT%T)', $total);"
  orders[$country]=$((${orders[$country]:-0} + 1)) totals[$country]=$((${totals[$country]:-0} + total))
  printf '\r%d orders' $number
  sleep 0.05
done
expected=$(for it in "${countries[@]}"; do echo "[\"$it\",${orders[$it]},${totals[$it]}.00]"; done)
printf '\nThey add up to:\n%s\n' "$expected"

# A push query reads the table's topic, and never ends. The last row of a key is its total.
from_topic() {
  local query='{"sql": "SELECT * FROM revenue EMIT CHANGES;", "properties": {"auto.offset.reset": "earliest"}}'
  { post /query-stream "$query" --no-buffer --max-time 5 || true; } |
    awk -F, '/^\[/ { last[$1] = $0 } END { for (key in last) print last[key] }' | sort
}
from_state() { post /query-stream '{"sql": "SELECT * FROM revenue;"}' | grep '^\[' | sort; }
is_exact() { found=$("$1") && [[ $found == "$expected" ]]; }

say "The sink topic has"
await is_exact from_topic && echo "$found"
for pod in revenue-table-0 revenue-table-1; do
  say "The sidecar of $pod answers SELECT * FROM revenue"
  forward pod/$pod
  await is_exact from_state && echo "$found"
done
say "Every total is exact."
