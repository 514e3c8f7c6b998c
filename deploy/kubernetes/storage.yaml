# Inputs, spills and outputs, mounted at /data in the client and every worker.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dgc-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 200Gi
