# A scheduler, workers and one dgc command. See docs/clusters.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - storage.yaml
  - network-policy.yaml
  - scheduler.yaml
  - workers.yaml
  - job.yaml
images:
  # Set these to the registry name and tag of the image built from deploy/Dockerfile.
  - name: dgc
    newName: dgc
    newTag: local
