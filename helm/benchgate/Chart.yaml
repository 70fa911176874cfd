apiVersion: v2
name: benchgate
description: A Kubernetes operator that gates a model's release on signed benchmark evidence
type: application
version: 0.1.0
appVersion: "0.1.0"
# The gateway's preStop hook uses the sleep action.
kubeVersion: ">=1.30.0-0"
keywords: [benchmark, evaluation, llm, operator, swe-bench]
annotations:
  artifacthub.io/license: Apache-2.0
