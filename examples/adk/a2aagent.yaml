apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata:
  name: orders
spec:
  agent:
    image: example.com/orders-adk:1.0
    envFrom:
      - secretRef: {name: model} # holds GOOGLE_API_KEY
  auth:
    - apiKey: {secretName: keys}
  plainHttp: allow # callers are in the same cluster
  card:
    description: Helps customers with their orders
