#!/usr/bin/env bash
# Runs the shop example with `weir run`: orders arrive one by one, then a pull query reads a total.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/env.sh
. scripts/env.sh

cargo build --locked -p weir
example=examples/shop
scratch=$(mktemp -d)
pid=

finish() {
  if [[ -n $pid ]] && kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
  rm -rf "$scratch"
}
trap finish EXIT

# Prints the first line of weir's standard error that has this text, once there is one.
await() {
  for _ in $(seq 600); do
    if grep -m1 "$1" "$scratch/log"; then return; fi
    kill -0 "$pid" 2>/dev/null || break
    sleep 0.1
  done
  cat "$scratch/log" >&2
  echo "weir run did not say '$1'" >&2
  return 1
}

trickle() {
  while IFS= read -r order; do
    sleep 0.4
    echo "$order"
  done <"$example/orders.jsonl"
}

run=(run -f "$example" --input "customers=$example/customers.csv" --input orders=-
  --show 'customer_orders,revenue' --listen 127.0.0.1:0)
printf '\n$ weir %s < %s\n' "${run[*]}" "$example/orders.jsonl"
touch "$scratch/log"
"$CARGO_TARGET_DIR/debug/weir" "${run[@]}" < <(trickle) 2>"$scratch/log" &
pid=$!
address=$(await 'serving on')
address=${address##* }
await 'all input is processed' >/dev/null

query="{\"sql\": \"SELECT * FROM revenue WHERE country = 'DE';\"}"
printf '\nPOST %s %s\n' "$address/query-stream" "$query"
curl --silent --show-error --fail --noproxy '*' --max-time 10 \
  --header 'Content-Type: application/json' --data "$query" "$address/query-stream"
