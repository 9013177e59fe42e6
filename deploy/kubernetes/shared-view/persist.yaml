apiVersion: apps/v1
kind: Deployment
metadata:
  name: actstore-persist
spec:
  # A leader and a standby.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: actstore
      app.kubernetes.io/component: persist
  template:
    metadata:
      labels:
        app.kubernetes.io/name: actstore
        app.kubernetes.io/component: persist
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # Or Kubernetes adds variables that begin with ACTSTORE_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: persist
          image: actstore
          args:
            - persist
            - --from=changes
            - --to=view
            - --metrics=0.0.0.0:9464
          envFrom:
            - configMapRef:
                name: actstore
            - secretRef:
                name: actstore
          ports:
            - name: metrics
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /ping
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /ready
              port: metrics
            periodSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 250m
              memory: 128Mi
            limits:
              memory: 512Mi
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: actstore
              app.kubernetes.io/component: persist
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: actstore-persist
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: actstore
      app.kubernetes.io/component: persist
