# One daemon on each node, with its state on the node's disk. docs/containers.md says what to fill in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: idmint
resources: [namespace.yaml, quota.yaml, daemonset.yaml, service.yaml]
images:
  - {name: idmint, newName: idmint, newTag: latest} # where you pushed it
configMapGenerator:
  - {name: idmint, files: [idmint.yaml]}
# Edited in place, the config could reach a daemon that the pod's check has already let through.
generatorOptions: {immutable: true}
