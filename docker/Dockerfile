# From the top of the repository: docker build -f docker/Dockerfile -t utf8-gateway .
# Any base with Python 3.11 or later as `python3` will do. The build downloads nothing else.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
WORKDIR /opt/utf8-gateway
COPY gateway gateway
COPY docker/healthcheck.py ./
# Python puts a script's real directory on its path, so the package needs no installer.
# Hash-checked bytecode stays valid whatever a layer does to timestamps, and chmod undoes a strict umask.
RUN printf '%s\n' "#!$(command -v python3)" 'from gateway.__main__ import main' 'raise SystemExit(main())' > launch \
    && python3 -m compileall -f -q --invalidation-mode checked-hash gateway \
    && chmod -R a+rX . && chmod a+x launch

# The programs around the gateway in compose.yaml and kubernetes.yaml.
FROM ${BASE} AS demo
WORKDIR /opt/demo
COPY docker/demo ./
RUN chmod -R a+rX .
USER 65532:65532
ENTRYPOINT ["python3", "-u"]

FROM ${BASE} AS gateway
COPY --from=build /opt/utf8-gateway /opt/utf8-gateway
# The official images ship the standard library without bytecode, and a read-only container cannot cache any.
# This run compiles the modules that the gateway imports, and fails the build if the gateway cannot start.
RUN ln -s /opt/utf8-gateway/launch /usr/local/bin/utf8-gateway && utf8-gateway check > /dev/null
# A number, because Kubernetes cannot verify runAsNonRoot for a name.
USER 65532:65532
EXPOSE 9000 9901
HEALTHCHECK --interval=5s --timeout=3s --start-period=10s CMD ["python3", "-I", "-S", "/opt/utf8-gateway/healthcheck.py"]
ENTRYPOINT ["utf8-gateway"]
# Not ENV: a route option in the environment would conflict with the routes of any --config.
CMD ["serve", "--listen", "0.0.0.0:9000", "--admin", "0.0.0.0:9901"]
