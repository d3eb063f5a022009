apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata:
  name: chat
spec:
  agent:
    image: ghcr.io/ggml-org/llama.cpp:server
    args: [--model, /models/model.gguf, --host, 127.0.0.1, --port, "8000"]
    volumeMounts:
      - {name: models, mountPath: /models, readOnly: true}
    protocol: openai
    systemPrompt: Answer in one sentence.
  podTemplate:
    spec:
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models} # holds model.gguf
  auth:
    - apiKey: {secretName: keys}
  plainHttp: allow # callers are in the same cluster
