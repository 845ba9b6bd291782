# A local run: docker compose -f docker/compose.yaml up --build
#
#   senders ──legacy charsets──▶ gateway :9000, :9001, :5514/udp ──UTF-8──▶ utf8-service
#   your browser ◀────UTF-8───── gateway :8000 ◀─────────GBK──── old-site
#
# If port 8000 or 8081 is taken, set SITE_PORT or OLD_SITE_PORT to another.

x-hardened: &hardened
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-demo: &demo
  <<: *hardened
  build: {context: .., dockerfile: docker/Dockerfile, target: demo}

services:
  utf8-service:
    <<: *demo
    command: [utf8_service.py]
    # These are the gateway's ports. They are published here because this container owns the namespace.
    ports:
      - "127.0.0.1:9000:9000"  # any charset, as text or HL7
      - "127.0.0.1:5514:5514/udp"  # syslog datagrams
      - "127.0.0.1:9001:9001"  # Shift_JIS
      - "127.0.0.1:${SITE_PORT-8000}:8000"  # the old site, as UTF-8
      - "127.0.0.1:9901:9901"  # the status page, /healthz, /readyz, /metrics

  gateway:
    <<: *hardened
    build: {context: .., dockerfile: docker/Dockerfile, target: gateway}
    command: [serve, --config, /etc/utf8-gateway/gateway.toml]
    # The directory, since a mounted file stays as it was when an editor replaces it, and SIGHUP would miss that.
    volumes: ["./etc:/etc/utf8-gateway:ro,z"]
    # A sidecar: it shares the service's loopback, as the containers of a pod do.
    network_mode: service:utf8-service
    # Compose stops a dependent first, so both upstreams outlive the drain.
    depends_on: [utf8-service, old-site]
    stop_grace_period: 10s
    # The default `memory-limit` of 256 MiB, and as much again for the program and the kernel's socket buffers.
    mem_limit: 512m

  senders:
    <<: *demo
    command: [senders.py, utf8-service]
    depends_on:
      gateway: {condition: service_healthy}

  old-site:
    <<: *demo
    command: [old_site.py]
    ports:
      - "127.0.0.1:${OLD_SITE_PORT-8081}:8081"  # the same site without the gateway, to compare
