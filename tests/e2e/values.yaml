# The operator that the tests share.
replicas: 2
# Every server here is one of tests/e2e/world.
publish:
  registries: [{url: "http://world.publish-world.svc"}]
  resolvers: [world.publish-world.svc]
  caConfigMap: world-ca
  checkInterval: 1s
  removalTimeout: 8s
  zones:
    - name: agents.test
      namespaces: ["publish-*"]
      rfc2136: {server: "world.publish-world.svc:53", keyName: a2a, secretName: tsig}
    - name: wrong-key.agents.test
      namespaces: ["publish-*"]
      rfc2136: {server: world.publish-world.svc, zone: agents.test, keyName: a2a, secretName: wrong-tsig}
    - name: fragile.agents.test
      namespaces: ["publish-*"]
      rfc2136: {server: fragile.publish-world.svc, zone: agents.test, keyName: a2a, secretName: tsig}
    - {name: external.agents.test, namespaces: ["publish-*"], externalDns: {quote: true}}
    - {name: manual.agents.test, namespaces: ["publish-*"]}
