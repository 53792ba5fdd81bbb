# The read-only web view: kubectl port-forward service/agentdiff-web 8000
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agentdiff-web
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentdiff-web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agentdiff-web}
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
        - name: web
          image: agentdiff
          args: [ui, --port, "8000"]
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
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: "2", memory: 3Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: agentdiff-web
spec:
  selector: {app.kubernetes.io/name: agentdiff-web}
  ports:
    - {name: http, port: 8000, targetPort: http}
