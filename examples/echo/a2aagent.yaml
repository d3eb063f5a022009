# Needs its callers' keys: kubectl create secret generic echo-keys --from-literal=alice="$(openssl rand -hex 24)"
apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata:
  name: echo
spec:
  agent:
    image: localhost/echo-agent:1
  auth:
    - apiKey: {secretName: echo-keys}
  plainHttp: allow # lets other Pods call it without TLS
