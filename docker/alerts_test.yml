# promtool test rules docker/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one invalid sequence alerts at once, and clears
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_invalid_sequences_total{instance="a", route="tills"}', values: 0x4 1x25}
      - {series: 'utf8_gateway_invalid_sequences_total{instance="a", route="old-faults"}', values: 7x30}
      - {series: 'utf8_gateway_invalid_sequences_total{instance="a", route="restarted"}', values: 7x2 0x27}
    alert_rule_test:
      - {alertname: Utf8GatewayInvalidBytes, eval_time: 4m, exp_alerts: []}
      - alertname: Utf8GatewayInvalidBytes
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: tills}
            exp_annotations:
              summary: Route tills received bytes that did not decode.
              description: The "invalid bytes" lines in the log of a name the peer.
      - {alertname: Utf8GatewayInvalidBytes, eval_time: 25m, exp_alerts: []}

  - name: one unencodable character alerts
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_unencodable_characters_total{instance="a", route="tills"}', values: 0x4 1x5}
    alert_rule_test:
      - {alertname: Utf8GatewayUnencodableCharacters, eval_time: 4m, exp_alerts: []}
      - alertname: Utf8GatewayUnencodableCharacters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: tills}
            exp_annotations:
              summary: Route tills was sent characters that its legacy charset lacks.
              description: The "unencodable characters" lines in the log of a name the peer.

  - name: a failing upstream alerts for its own pod, and a restart or rude clients do not
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_connections_total{instance="down", route="any"}', values: 0+10x15}
      - {series: 'utf8_gateway_errors_total{instance="down", route="any", reason="upstream_connect"}', values: 0+10x15}
      - {series: 'utf8_gateway_connections_total{instance="busy", route="any"}', values: 0+1000x15}
      - {series: 'utf8_gateway_errors_total{instance="busy", route="any", reason="upstream_reset"}', values: 0+1x15}
      - {series: 'utf8_gateway_errors_total{instance="busy", route="any", reason="client_reset"}', values: 0+500x15}
      - {series: 'utf8_gateway_connections_total{instance="restarted", route="any"}', values: 0+10x15}
      - {series: 'utf8_gateway_errors_total{instance="restarted", route="any", reason="upstream_reset"}', values: 0 10x14}
    alert_rule_test:
      - {alertname: Utf8GatewayUpstreamFailing, eval_time: 5m, exp_alerts: []}
      - alertname: Utf8GatewayUpstreamFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: down, route: any}
            exp_annotations:
              summary: Over 5% of the connections on route any fail at the upstream.
              description: The "connection ended" lines in the log of down give the error.

  - name: steady guessing alerts, and one guess does not
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_uncertain_verdicts_total{instance="a", route="names"}', values: 0+1x20}
      - {series: 'utf8_gateway_uncertain_verdicts_total{instance="a", route="prose"}', values: 0x4 1x15}
    alert_rule_test:
      - alertname: Utf8GatewayUncertainVerdicts
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: names}
            exp_annotations:
              summary: Route names keeps guessing at charsets, and some text may be wrong.
              description: The status page of a names the senders, and the setting for each.

  - name: one dropped datagram alerts, and so does one failed reload
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_datagrams_dropped_total{instance="a", route="routers", reason="kernel"}', values: 0x4 1x5}
      - {series: 'utf8_gateway_reload_failures_total{instance="a"}', values: 0x4 1x5}
    alert_rule_test:
      - {alertname: Utf8GatewayDatagramsDropped, eval_time: 4m, exp_alerts: []}
      - alertname: Utf8GatewayDatagramsDropped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, route: routers, reason: kernel}
            exp_annotations:
              summary: Route routers has dropped datagrams (kernel).
              description: See the "datagrams dropped" lines in the log of a.
      - {alertname: Utf8GatewayReloadFailed, eval_time: 4m, exp_alerts: []}
      - alertname: Utf8GatewayReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A reload failed, so the settings in use are not those in the file.
              description: The "reload failed" line in the log of a gives the error.

  - name: an upstream that stays down alerts, and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_upstream_up{instance="a", route="logs"}', values: 1x1 0x5 1x3}
      - {series: 'utf8_gateway_upstream_up{instance="a", route="restarted"}', values: 1x2 0x1 1x6}
    alert_rule_test:
      - {alertname: Utf8GatewayUpstreamDown, eval_time: 3m, exp_alerts: []}
      - alertname: Utf8GatewayUpstreamDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, route: logs}
            exp_annotations:
              summary: No upstream of route logs can be reached.
              description: The status page of a gives the cause, and how much is waiting.
      - {alertname: Utf8GatewayUpstreamDown, eval_time: 8m, exp_alerts: []}

  - name: one undelivered byte alerts at once, and clears
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_undelivered_bytes_total{instance="a", route="logs"}', values: 0x4 1x25}
      - {series: 'utf8_gateway_undelivered_bytes_total{instance="a", route="old-loss"}', values: 90x30}
    alert_rule_test:
      - {alertname: Utf8GatewayBytesUndelivered, eval_time: 4m, exp_alerts: []}
      - alertname: Utf8GatewayBytesUndelivered
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: logs}
            exp_annotations:
              summary: Route logs took bytes from clients that never reached the upstream.
              description: See the lines with undelivered_bytes in the log of a.
      - {alertname: Utf8GatewayBytesUndelivered, eval_time: 25m, exp_alerts: []}

  - name: steady protocol errors alert, and one stray connection or another reason does not
    interval: 1m
    input_series:
      - {series: 'utf8_gateway_errors_total{instance="a", route="tills", reason="protocol"}', values: 0+1x30}
      - {series: 'utf8_gateway_errors_total{instance="a", route="tills", reason="client_reset"}', values: 0+9x30}
      - {series: 'utf8_gateway_errors_total{instance="a", route="stray", reason="protocol"}', values: 0 1x29}
    alert_rule_test:
      - {alertname: Utf8GatewayProtocolErrors, eval_time: 15m, exp_alerts: []}
      - alertname: Utf8GatewayProtocolErrors
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, route: tills, reason: protocol}
            exp_annotations:
              summary: Route tills keeps getting data that it refuses or cannot convert.
              description: The warnings in the log of a name the peer, and the option that helps.
