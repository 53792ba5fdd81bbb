# Collectors share nothing but the bucket. Each uses about one core, so scale by adding replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agentdiff-collector
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: agentdiff-collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentdiff-collector}
    spec:
      # A Service's own variables would begin with AGENTDIFF_ too, and could be read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 4Gi}
      containers:
        - name: collector
          image: agentdiff
          args: [serve]
          envFrom:
            - configMapRef: {name: agentdiff}
            - secretRef: {name: agentdiff}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          ports:
            - {name: grpc, containerPort: 4317}
            - {name: http, containerPort: 4318}
          resources:
            requests: {cpu: 500m, memory: 400Mi}
            limits: {cpu: "2", memory: 768Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: agentdiff-collector
spec:
  selector: {app.kubernetes.io/name: agentdiff-collector}
  ports:
    - {name: grpc, port: 4317, targetPort: grpc, appProtocol: grpc}
    - {name: http, port: 4318, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agentdiff-collector
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentdiff-collector}
