apiVersion: batch/v1
kind: Job
metadata:
  name: dgc
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dgc
        app.kubernetes.io/component: client
    spec:
      # A retry resumes from the checkpoint. Each attempt has its own pod and log.
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: client
          image: dgc
          args:
            - client
            - dgc
            - compress
            - /data/edges
            - --output=/data/summary.zarr
            - --labels=/data/blocks.csv
            - --scheduler=tls://dgc-scheduler:8786
          envFrom:
            - secretRef: {name: dgc-s3, optional: true}
          resources:
            requests: {cpu: "1", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/dgc/tls/client, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - name: tls
          secret: {secretName: dgc-client-tls, defaultMode: 288}  # 0440
        - name: tmp
          emptyDir: {}
        - name: data
          persistentVolumeClaim: {claimName: dgc-data}
