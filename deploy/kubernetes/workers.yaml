apiVersion: apps/v1
kind: Deployment
metadata:
  name: dgc-worker
spec:
  replicas: 4
  selector:
    matchLabels:
      app.kubernetes.io/name: dgc
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dgc
        app.kubernetes.io/component: worker
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: dgc
          args:
            - worker
            - tls://dgc-scheduler:8786
            - --nthreads=$(CORES)
            - --memory-limit=$(MEMORY)
          env:
            - name: CORES
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
            - name: MEMORY
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          envFrom:
            - secretRef: {name: dgc-s3, optional: true}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/dgc/tls/worker, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - name: tls
          secret: {secretName: dgc-worker-tls, defaultMode: 288}  # 0440
        - name: tmp
          emptyDir: {}
        - name: data
          persistentVolumeClaim: {claimName: dgc-data}
