# The echo agent, open to anyone who pays. `make demo-paid` runs it against a local chain.
apiVersion: a2a-operator.dev/v1alpha1
kind: A2AAgent
metadata:
  name: paid-echo
spec:
  agent:
    image: localhost/echo-agent:1
  auth:
    - none: {}
  plainHttp: allow # for other Pods; a public agent uses `expose` instead
  payments:
    facilitator: {url: "https://facilitator.example.com"}
    accepts:
      - network: base-sepolia
        asset: USDC
        price: "0.01"
        payTo: "0x1111111111111111111111111111111111111111" # yours
        rpcUrl: https://rpc.example.com
