# Needs the Secrets echo-keys and echo-tls, and an operator with the values.yaml beside this file.
apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata:
  name: echo
spec:
  agent:
    image: localhost/echo-agent:1
  auth:
    - apiKey: {secretName: echo-keys}
  card: {name: Echo, description: Repeats what you say}
  expose:
    host: echo.example.com
    ingress: {className: traefik, tlsSecretName: echo-tls}
  registry:
    verification: {token: abc123, recordName: example.com} # both from the registry's console
