# The gateway as a native sidecar (Kubernetes 1.29 or later) of a service that knows only UTF-8.
# Build both images from the Dockerfile, and put the names that your cluster pulls them by in `image`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: utf8-gateway
data:
  gateway.toml: |
    admin = "0.0.0.0:9901"  # the kubelet probes the pod's address, not loopback
    log-format = "json"
    memory-limit = 256  # MiB; change it together with the container's limit
    drain-timeout = 10

    [[route]]
    name = "any"
    listen = "0.0.0.0:9000"
    upstream = "127.0.0.1:8080"

    [[route]]
    name = "tills"
    listen = "0.0.0.0:9001"
    upstream = "127.0.0.1:8080"
    client-charset = "shift_jis"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: utf8-service
spec:
  replicas: 2  # any pod can take any client, though each learns a sender's charset for itself
  selector:
    matchLabels:
      app.kubernetes.io/name: utf8-service
  template:
    metadata:
      labels:
        app.kubernetes.io/name: utf8-service
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9901"
    spec:
      # Service links would give the pod UTF8_GATEWAY_* variables for any Service named utf8-gateway*,
      # and that prefix is where the gateway reads its options.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Covers the preStop pause, the service's own shutdown, and then the gateway's drain.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: gateway
          image: utf8-gateway:0.3.0
          restartPolicy: Always  # makes it a sidecar: started before the service, and stopped after it
          args: [serve, --config, /etc/utf8-gateway/gateway.toml]
          ports:
            - {name: any, containerPort: 9000}
            - {name: tills, containerPort: 9001}
            - {name: admin, containerPort: 9901}
          startupProbe:
            httpGet: {path: /readyz, port: 9901}
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: 9901}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 9901}
            periodSeconds: 10
            timeoutSeconds: 3
          # No CPU limit: one worker uses about one core at most, and throttling would delay every stream.
          # The memory limit is twice `memory-limit`: the rest is for the program and the kernel's socket buffers.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole directory: a subPath mount would never see a changed ConfigMap.
            - {name: config, mountPath: /etc/utf8-gateway, readOnly: true}
      containers:
        - name: service  # yours goes here
          image: utf8-gateway-demo:0.3.0
          args: [utf8_service.py]
          # The gateway's /readyz says nothing of the service, which listens where the kubelet cannot reach.
          readinessProbe:
            exec:
              command: [python3, -c, "import socket; socket.create_connection(('127.0.0.1', 8080)).close()"]
            timeoutSeconds: 3
          lifecycle:
            preStop:  # new clients keep coming until every node has learnt that the pod is leaving
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: utf8-gateway}
---
apiVersion: v1
kind: Service
metadata:
  name: utf8-service
spec:
  selector:
    app.kubernetes.io/name: utf8-service
  # The admin port stays out: it has no authentication.
  ports:
    - {name: any, port: 9000, targetPort: 9000}
    - {name: tills, port: 9001, targetPort: 9001}
