#!/usr/bin/env bash
# Checks what is deployed beside Weir: the chart's options, the alerts, the dashboard, the kustomize
# base and Argo CD's health check.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install.sh helm deploy
# shellcheck source=scripts/env.sh
source scripts/env.sh

die() { echo "check-deploy.sh: $*" >&2; exit 1; }
promtool() { "$WEIR_CACHE/promtool/usr/bin/promtool" "$@"; }
monitoring=charts/weir/monitoring

helm lint --quiet --strict charts/weir --set 'namespaces={a,b},operator.replicas=2' \
  --set podMonitor.enabled=true,alerts.enabled=true,dashboard.enabled=true,networkPolicy.enabled=true

promtool test rules tests/deploy/alerts.yaml
# As recording rules, the dashboard's queries are parsed by Prometheus itself.
promtool check rules <(jq '[.panels[].targets[]?.expr | sub("\\$__rate_interval"; "5m"; "g")]
  | {groups: [{name: "panels", rules: [to_entries[] | {record: "panel_\(.key)", expr: .value}]}]}' $monitoring/dashboard.json)

# The tests in the cluster keep the metrics of that page true.
names() { grep -rhoE '\bweir_(worker|operator|http|push|standby|slow)_\w+|\bWeir[A-Z]\w+' "$@" | sed -E 's/_(bucket|count)$//' | sort -u; }
unknown=$(comm -23 <(names $monitoring examples/gitops) <(names docs/metrics.md))
[[ -z $unknown ]] || die "docs/metrics.md does not have: $unknown"

images=$(kubectl kustomize tests/deploy/overlay | grep -c 'registry.example.com/weir:overlaid')
((images == 2)) || die "an overlay must replace the image of the operator, and that of the pods that it makes"

luacheck --quiet --std lua51 --read-globals obj -- examples/gitops tests/deploy
lua5.1 tests/deploy/health.lua
