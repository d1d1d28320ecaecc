apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: idmint
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: idmint}
  updateStrategy:
    # The state has one owner, so the old pod must stop before the new one starts.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: idmint}
    spec:
      # It gets a place on a full node, is not evicted, and stops after the apps when the node shuts down gracefully.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      nodeSelector: {kubernetes.io/os: linux}
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7390
        runAsGroup: 7390
        fsGroup: 7390
        seccompProfile: {type: RuntimeDefault}

      initContainers:
        # `--init` takes a node that has lost its disk for a new one. That is safe only if no ID depends on the state
        # alone, so this stops the pod unless the config would be safe with no state at all. Don't remove it.
        - name: check
          image: idmint
          imagePullPolicy: IfNotPresent
          args: [--check, --ephemeral]
          volumeMounts:
            - {name: config, mountPath: /etc/idmint, readOnly: true}
            - {name: secret, mountPath: /etc/idmint-secret, readOnly: true}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

        # The kubelet makes the two folders for root, and fsGroup does not apply to them.
        - name: own-folders
          image: idmint
          imagePullPolicy: IfNotPresent
          command: [chown, "7390:7390", /var/lib/idmint, /run/idmint]
          volumeMounts:
            - {name: state, mountPath: /var/lib/idmint}
            - {name: socket, mountPath: /run/idmint}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}

        - name: init
          image: idmint
          imagePullPolicy: IfNotPresent
          args: [--init]
          volumeMounts:
            - {name: config, mountPath: /etc/idmint, readOnly: true}
            - {name: state, mountPath: /var/lib/idmint}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      containers:
        - name: idmint
          image: idmint
          imagePullPolicy: IfNotPresent
          env:
            # The state is bound to this name, which lasts from pod to pod and differs on a clone of the node's disk.
            - name: IDMINT_MACHINE_ID
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: tcp, containerPort: 7390}
            - {name: http, containerPort: 7391}
          volumeMounts:
            - {name: config, mountPath: /etc/idmint, readOnly: true}
            - {name: secret, mountPath: /etc/idmint-secret, readOnly: true}
            - {name: state, mountPath: /var/lib/idmint}
            - {name: socket, mountPath: /run/idmint}
          # The two probes that can restart it ask only whether it answers. A restart would fix no clock and no store.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 3
          # This halts a rolling update at the first node on which the new pod can't issue these IDs.
          readinessProbe:
            httpGet: {path: "/readyz?generator=snowflake&generator=uuid7&generator=uuid4", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # There is no CPU limit, as every writer on the node would wait while it was throttled.
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      volumes:
        - name: config
          configMap: {name: idmint}
        - name: secret
          secret: {secretName: idmint, defaultMode: 0440}
        # These are not the package's folders, which a daemon on the node itself may be using.
        - name: state
          hostPath: {path: /var/lib/idmint-daemonset, type: DirectoryOrCreate}
        - name: socket
          hostPath: {path: /run/idmint-daemonset, type: DirectoryOrCreate}
