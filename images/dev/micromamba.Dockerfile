# Stands in for the public micromamba image.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
COPY micromamba /usr/local/bin/micromamba
