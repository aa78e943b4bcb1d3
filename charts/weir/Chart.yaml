apiVersion: v2
name: weir
description: Streaming SQL on Kafka, run as Kubernetes resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [kafka, sql, streaming, operator]
