# llama.cpp's server, for models on CPU. Build it from the repository's root.
ARG BASE=debian:bookworm-slim
ARG MICROMAMBA=mambaorg/micromamba:2.3.2

FROM ${MICROMAMBA} AS packages
USER 0
COPY requirements/conda-llamacpp.txt /opt/packages.txt
RUN micromamba create -qy -p /opt/llamacpp --override-channels -c conda-forge -f /opt/packages.txt \
 && micromamba clean -qy --force-pkgs-dirs \
 && rm -rf /opt/llamacpp/include /opt/llamacpp/share/doc /opt/llamacpp/share/man \
 && find /opt/llamacpp -name '*.a' -delete

FROM ${BASE}
ENV PATH=/opt/llamacpp/bin:$PATH
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["llama-server"]
COPY --from=packages /opt/llamacpp /opt/llamacpp
