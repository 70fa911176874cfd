# The chart's trial S3 server, from the same package that the unit tests run.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
COPY weed /usr/local/bin/weed
USER 65532:65532
ENTRYPOINT ["weed"]
