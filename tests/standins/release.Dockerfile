# One release with its dependencies, installed as editable and committed.
ARG BASE
FROM ${BASE}
COPY requirements.txt /opt/requirements.txt
RUN /opt/miniconda3/envs/testbed/bin/python -m pip install --no-cache-dir --no-deps -r /opt/requirements.txt

COPY release.tar.gz /opt/release.tar.gz
ARG VERSION
# There are no tags to take the version from. The empty commit keeps the scripts' `git show` short.
RUN echo "export SETUPTOOLS_SCM_PRETEND_VERSION=${VERSION}" >>/opt/miniconda3/bin/activate \
 && tar -xf /opt/release.tar.gz --strip-components=1 --no-same-owner \
 && bash -ec 'source /root/.bashrc; pip install --no-index --no-deps --no-build-isolation -e .; \
              python -m compileall -qq -x "/(tests|testing|docs?)/" . || true' \
 && git init -q \
 && git config core.checkStat minimal && git config core.trustctime false && git config gc.auto 0 \
 && printf '%s\n' __pycache__/ .pytest_cache/ '*.egg-info/' >.git/info/exclude \
 && git add -A && git commit -qm 'Unpack the release' && git commit -qm 'Stand in for the base commit' --allow-empty \
 && git repack -adq
