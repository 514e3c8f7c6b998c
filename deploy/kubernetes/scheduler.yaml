apiVersion: v1
kind: Service
metadata:
  name: dgc-scheduler
spec:
  selector:
    app.kubernetes.io/name: dgc
    app.kubernetes.io/component: scheduler
  ports:
    - {name: dask, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dgc-scheduler
spec:
  replicas: 1
  # Two schedulers behind one service would split the workers between them.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: dgc
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dgc
        app.kubernetes.io/component: scheduler
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: dgc
          args: [scheduler]
          ports:
            - {name: dask, containerPort: 8786}
          # Only a startup probe, because Dask logs each probe as a failed handshake.
          startupProbe:
            tcpSocket: {port: dask}
            periodSeconds: 2
            failureThreshold: 60
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/dgc/tls/scheduler, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: dgc-scheduler-tls, defaultMode: 288}  # 0440
        - name: tmp
          emptyDir: {}
