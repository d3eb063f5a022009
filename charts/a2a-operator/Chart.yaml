apiVersion: v2
name: a2a-operator
description: Serves any agent container as an authenticated, durable A2A server
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
keywords: [a2a, agents, operator]
