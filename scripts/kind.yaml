# cluster.sh appends the port mappings.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    kubeadmConfigPatches:
      # Changes to mounted Secrets show within seconds (default: 1m).
      - |
        kind: KubeletConfiguration
        syncFrequency: 5s
    extraPortMappings:
