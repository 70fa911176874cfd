# What every task image has besides its project, as the official SWE-bench images do.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends git locales patch procps \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && git config --system user.name benchgate \
 && git config --system user.email benchgate@example.invalid \
 && git config --system init.defaultBranch main
WORKDIR /testbed
