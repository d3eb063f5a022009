# Needs the TSIG key: kubectl -n a2a-system create secret generic tsig --from-literal=secret=BASE64
publish:
  zones:
    - name: example.com
      namespaces: [team-a]
      rfc2136: {server: ns1.example.com, keyName: a2a, secretName: tsig}
