# The operator that the tests share.
replicas: 2
