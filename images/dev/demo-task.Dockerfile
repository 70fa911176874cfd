# One release of a package, shaped like an official SWE-bench image: root, and a git repository in /testbed.
ARG BASE
FROM ${BASE}
COPY requirements.txt /opt/requirements.txt
RUN python3 -m venv /opt/testbed \
 && /opt/testbed/bin/pip install --no-cache-dir --no-deps -r /opt/requirements.txt \
 && echo 'source /opt/testbed/bin/activate' >/root/.bashrc

COPY release.tar.gz /opt/release.tar.gz
ARG IMPORT_PATH
# Fixed dates give the commit, and so the suite, the same hash on every machine.
RUN tar -xf /opt/release.tar.gz --strip-components=1 --no-same-owner \
 && echo "/testbed/${IMPORT_PATH}" >"$(echo /opt/testbed/lib/python3*/site-packages)/testbed.pth" \
 && export GIT_AUTHOR_DATE=2025-01-01T00:00:00Z GIT_COMMITTER_DATE=2025-01-01T00:00:00Z \
 && git init -q && git add -Af && git commit -qm 'Unpack the release' \
 && printf '%s\n' __pycache__/ .pytest_cache/ >.git/info/exclude
