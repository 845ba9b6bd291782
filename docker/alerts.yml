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

      # `for` lets the upstream restart. One-way traffic waits meanwhile, and other clients are reset.
      - alert: Utf8GatewayUpstreamDown
        expr: utf8_gateway_upstream_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No upstream of route {{ $labels.route }} can be reached.
          description: The status page of {{ $labels.instance }} gives the cause, and how much is waiting.

      - alert: Utf8GatewayBytesUndelivered
        expr: increase(utf8_gateway_undelivered_bytes_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Route {{ $labels.route }} took bytes from clients that never reached the upstream.
          description: See the lines with undelivered_bytes in the log of {{ $labels.instance }}.

      # `for` is longer than the window, so that one stray connection does not warn anyone.
      - alert: Utf8GatewayProtocolErrors
        expr: increase(utf8_gateway_errors_total{reason="protocol"}[15m]) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Route {{ $labels.route }} keeps getting data that it refuses or cannot convert.
          description: The warnings in the log of {{ $labels.instance }} name the peer, and the option that helps.

      # A stranger's first short record is often uncertain, so it takes more than a few.
      - alert: Utf8GatewayUncertainVerdicts
        expr: increase(utf8_gateway_uncertain_verdicts_total[1h]) > 5
        labels:
          severity: warning
        annotations:
          summary: Route {{ $labels.route }} keeps guessing at charsets, and some text may be wrong.
          description: The status page of {{ $labels.instance }} names the senders, and the setting for each.

      - alert: Utf8GatewayDatagramsDropped
        expr: increase(utf8_gateway_datagrams_dropped_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: Route {{ $labels.route }} has dropped datagrams ({{ $labels.reason }}).
          description: See the "datagrams dropped" lines in the log of {{ $labels.instance }}.

      # The gateway goes on with its old settings, but it would not start again with that file.
      - alert: Utf8GatewayReloadFailed
        expr: increase(utf8_gateway_reload_failures_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: A reload failed, so the settings in use are not those in the file.
          description: The "reload failed" line in the log of {{ $labels.instance }} gives the error.
