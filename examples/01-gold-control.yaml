# Checks the suite itself: its own fixes must resolve every problem.
# The suite is a ConfigMap: kubectl create configmap demo-suite --from-file=suite.jsonl
apiVersion: benchgate.dev/v1alpha1
kind: BenchmarkRun
metadata:
  name: gold
spec:
  control: gold
  suite:
    source:
      configMap: {name: demo-suite}
  gate:
    accuracy: 1
