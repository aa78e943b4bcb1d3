# Each target installs what it needs, and leaves nothing running. See CONTRIBUTING.md.
.PHONY: help demo test cluster-demo bench faults memory crowd outage lint generate package

help:
	@sed -n 's/^\([a-z-]*\): ## /make \1\t/p' Makefile | expand -t 20

demo: ## run the examples in one process
	@scripts/install.sh build
	@scripts/demo.sh

test: ## run every test, also on a real broker and a real cluster
	@scripts/test.sh

cluster-demo: ## run the examples on Kubernetes and Kafka
	@test -n "$$WEIR_TEST_KUBECONFIG" || scripts/cluster.sh check
	@scripts/install.sh build kafka
	@scripts/cluster-demo.sh

bench: ## measure Weir beside Kafka Streams and Flink (SEED, WORKLOAD, ROUNDS, RECORDS, CHART)
	@scripts/bench.sh

faults: ## kill, freeze and cut off workers under load, and check their output (SEED, FAULTS)
	@scripts/faults.sh

memory: ## run a worker with 2 GiB of state under a limit of 256 MiB (STATE_MIB, BACKLOG)
	@scripts/memory.sh

crowd: ## measure the operator with 500 queries in a cluster (RESOURCES, WEIR_BIN)
	@scripts/long-cluster-test.sh crowd WEIR_RESOURCES=$(or $(RESOURCES),500)

outage: ## take Kafka from a cluster for five minutes (SECONDS_DOWN, WEIR_BIN)
	@scripts/long-cluster-test.sh outage WEIR_OUTAGE_SECONDS=$(or $(SECONDS_DOWN),300)

lint: ## check format, lints, types, the chart and generated files
	@scripts/lint.sh

package: ## write the binary archive, the chart and the image to dist/
	@scripts/package.sh

generate: ## write the generated files
	@scripts/install.sh build helm
	@scripts/generate.sh
