# A coding model on two GPUs, against 50 problems of SWE-bench Verified. Needs a cluster with GPUs and a
# route to Hugging Face and to the official images, so `make demo` leaves it out.
apiVersion: benchgate.dev/v1alpha1
kind: Artifact
metadata:
  name: coder
spec:
  model:
    name: Qwen/Qwen3-Coder-30B-A3B-Instruct
    serve:
      engine: vllm
      gpus: 2
      args: [--enable-auto-tool-choice, --tool-call-parser, qwen3_coder, --max-model-len, "131072"]
  sampling: {temperature: 0.2, maxTokens: 4096}
  agent: {name: mini-swe-agent}
  latencyBudget: 10m
---
apiVersion: benchgate.dev/v1alpha1
kind: BenchmarkRun
metadata:
  name: coder-verified
spec:
  artifactRef: {name: coder}
  suite:
    source:
      huggingFace: {dataset: SWE-bench/SWE-bench_Verified}
    sample: {size: 50, seed: 42}
  reruns: 3
  parallelism: 16
  sandbox: {timeout: 1h}
  gate: {accuracy: 0.3, stability: 0.9}
