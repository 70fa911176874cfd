# Makes the row's base commit a name for the release.
ARG BASE
FROM ${BASE}
ARG BASE_COMMIT
RUN git update-ref "refs/replace/${BASE_COMMIT}" HEAD
