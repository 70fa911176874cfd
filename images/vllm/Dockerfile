# vLLM, for models on GPU: the official image, pinned, as a user other than root.
ARG BASE=vllm/vllm-openai:v0.32.0

FROM ${BASE}
# Compilers and caches write under HOME, and PyTorch asks for the user's name.
ENV HOME=/tmp USER=vllm VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1
USER 2000:0
WORKDIR /tmp
RUN command -v vllm
EXPOSE 8000
ENTRYPOINT ["vllm", "serve"]
