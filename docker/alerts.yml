# Prometheus rules. Each is per instance, since one sidecar's trouble would vanish in a sum over many pods.
groups:
  - name: utf8-gateway
    rules:
      # No `for`: a single replacement is lost text, and will not come back by itself.
      - alert: Utf8GatewayInvalidBytes
        expr: increase(utf8_gateway_invalid_sequences_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Route {{ $labels.route }} received bytes that did not decode.
          description: The "invalid bytes" lines in the log of {{ $labels.instance }} name the peer.

      - alert: Utf8GatewayUnencodableCharacters
        expr: increase(utf8_gateway_unencodable_characters_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Route {{ $labels.route }} was sent characters that its legacy charset lacks.
          description: The "unencodable characters" lines in the log of {{ $labels.instance }} name the peer.

      # `for` is longer than the window, so that one restart of the upstream does not page anyone.
      - alert: Utf8GatewayUpstreamFailing
        expr: |
          sum without (reason) (rate(utf8_gateway_errors_total{reason=~"upstream_connect|upstream_reset"}[5m]))
            / rate(utf8_gateway_connections_total[5m]) > 0.05
        for: 7m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of the connections on route {{ $labels.route }} fail at the upstream.
          description: The "connection ended" lines in the log of {{ $labels.instance }} give the error.
