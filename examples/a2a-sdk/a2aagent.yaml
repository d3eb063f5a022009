apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata:
  name: orders
spec:
  agent:
    image: example.com/orders-a2a-sdk:1.0
    protocol: a2a
  auth:
    - apiKey: {secretName: keys}
  plainHttp: allow # callers are in the same cluster
