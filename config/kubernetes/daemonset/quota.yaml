# Outside kube-system, some clusters, such as GKE's, admit pods of a critical priority class only where a quota names it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: idmint-critical-pods
spec:
  hard: {pods: 1M} # no limit in practice
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
