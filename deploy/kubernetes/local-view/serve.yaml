apiVersion: apps/v1
kind: Deployment
metadata:
  name: actstore-serve
spec:
  # With more, the proxy must keep each API key on one pod; see docs/guide/serving.md.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: actstore
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: actstore
        app.kubernetes.io/component: serve
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9465"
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
        - name: serve
          image: actstore
          args:
            - serve
            - --listen=0.0.0.0:8080
            - --plain-http
            - --controller=$(CONTROLLER_URL)
            - --controller-plain-http
            - --metrics=0.0.0.0:9465
          envFrom:
            - configMapRef:
                name: actstore
            - secretRef:
                name: actstore
          ports:
            - name: http
              containerPort: 8080
            - name: metrics
              containerPort: 9465
          livenessProbe:
            httpGet:
              path: /ping
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # The Service goes on sending requests for a moment after the pod is told to stop.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          # The limit is the default --memory, plus the largest reply.
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 800Mi
          volumeMounts:
            - name: view
              mountPath: /var/cache/actstore
      volumes:
        # The default view.max_size, with room for its log.
        - name: view
          emptyDir:
            sizeLimit: 2Gi
---
apiVersion: v1
kind: Service
metadata:
  name: actstore
spec:
  selector:
    app.kubernetes.io/name: actstore
    app.kubernetes.io/component: serve
  ports:
    - name: http
      port: 8080
      targetPort: http
