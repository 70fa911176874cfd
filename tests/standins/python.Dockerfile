# An old Python where the official scripts look for it.
ARG BASE
ARG MICROMAMBA

FROM ${MICROMAMBA} AS environment
ARG PYTHON
# These build tools work on every Python from 3.6, and without a network.
RUN micromamba create -qy -p /opt/miniconda3/envs/testbed --override-channels -c conda-forge "python=${PYTHON}" pip \
 && micromamba clean -qy --force-pkgs-dirs \
 && cd /opt/miniconda3/envs/testbed \
 && bin/python -m pip install --no-cache-dir pip==21.3.1 setuptools==59.6.0 setuptools-scm==4.1.2 wheel==0.37.1 \
 && rm -rf include share/doc share/man && find . -name '*.a' -delete

FROM ${BASE}
COPY --from=environment /opt/miniconda3 /opt/miniconda3
COPY activate /opt/miniconda3/bin/activate
RUN printf '%s\n' 'source /opt/miniconda3/bin/activate' 'conda activate testbed' >/root/.bashrc
