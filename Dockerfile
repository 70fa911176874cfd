# The operator, the gateway and the weights fetcher: python -m benchgate.controller, .gateway or .weights.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS dependencies
COPY requirements/operator.txt /opt/requirements.txt
# The root file system is read-only in a pod, so whatever is not compiled now is compiled at every start.
RUN python3 -m venv /opt/benchgate \
 && /opt/benchgate/bin/pip install --no-cache-dir --no-deps -r /opt/requirements.txt \
 && python3 -m compileall -q -x '/(tests?|site-packages)/' "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')"

FROM dependencies AS package
COPY requirements/build.txt /opt/build.txt
RUN /opt/benchgate/bin/pip install --no-cache-dir --no-deps -r /opt/build.txt
COPY LICENSE README.md pyproject.toml /source/
COPY operator/benchgate /source/operator/benchgate
RUN /opt/benchgate/bin/pip install --no-cache-dir --no-index --no-deps --no-build-isolation --root /installed /source

FROM dependencies
ENV PATH=/opt/benchgate/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
CMD ["python", "-m", "benchgate.controller"]
# Last, so that a change to the source replaces one small layer.
COPY --from=package /installed/opt/benchgate /opt/benchgate
