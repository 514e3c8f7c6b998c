# Allow ingress only from dgc pods, on any port, because workers listen on ephemeral ports.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dgc
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: dgc
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: dgc
