apiVersion: v1
kind: Namespace
metadata:
  name: candor
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
# It has no rights in this namespace, and so cannot read the Secret below.
apiVersion: v1
kind: ServiceAccount
metadata: {name: candor, namespace: candor}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: candor, namespace: candor}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: candor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: candor}
    spec:
      serviceAccountName: candor
      enableServiceLinks: false # they would be named CANDOR_*, as the settings are
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: candor}
      containers:
        - name: server
          image: candor
          imagePullPolicy: IfNotPresent
          command: [candor, serve, "--listen=:8080", --data-dir=/data/candor, --storage-dir=/buckets, --no-local-node, --log-json]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: CANDOR_PEER_URL, value: "http://$(POD_IP):8080"}
            - {name: CANDOR_ADVERTISE_URL, value: "http://candor.candor.svc:8080"}
            - {name: CANDOR_DATABASE_URL, valueFrom: {secretKeyRef: {name: candor, key: database-url}}}
            - {name: CANDOR_ADMIN_TOKEN, valueFrom: {secretKeyRef: {name: candor, key: admin-token}}}
            - {name: CANDOR_SECRET_KEY, valueFrom: {secretKeyRef: {name: candor, key: secret-key}}}
          ports: [{name: http, containerPort: 8080}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, failureThreshold: 600}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 2}
          lifecycle:
            preStop: {sleep: {seconds: 2}} # until the Service has stopped sending requests
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /data, subPath: data}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            # An upload would be lost with its pod, so there are none until you mount a shared volume here.
            - {name: buckets, mountPath: /buckets, readOnly: true}
      volumes: # All that lasts is in Postgres and in the Secret.
        - {name: scratch, emptyDir: {}}
        - {name: buckets, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: candor, namespace: candor}
spec:
  selector: {app.kubernetes.io/name: candor}
  ports: [{name: http, port: 8080, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: candor, namespace: candor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: candor}
