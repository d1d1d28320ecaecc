# To give an app of your own the sidecar, copy the init container, the volumes and the app's mount.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: your-app
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: your-app}
  template:
    metadata:
      labels: {app.kubernetes.io/name: your-app}
    spec:
      # The app and then the daemon must both stop in this time, or the node number stays taken until its claim ends.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 7390 # any group will do; it lets the daemon read the secret
        seccompProfile: {type: RuntimeDefault}

      initContainers:
        - name: idmint
          image: idmint
          imagePullPolicy: IfNotPresent
          # This makes it a sidecar, which starts before the app and stops after it.
          restartPolicy: Always
          ports:
            - {name: idmint-http, containerPort: 7391}
          volumeMounts:
            - {name: idmint-config, mountPath: /etc/idmint, readOnly: true}
            - {name: idmint-secret, mountPath: /etc/idmint-secret, readOnly: true}
            - {name: idmint-socket, mountPath: /run/idmint}
          # The two probes that can restart it ask only whether it answers. A restart would fix no clock and no store,
          # and would lose the claim that carries it through a store's outage.
          startupProbe:
            httpGet: {path: /healthz, port: 7391}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: 7391}
            timeoutSeconds: 5
            failureThreshold: 3
          # The whole pod gets no traffic while it can't issue these IDs, so name only those that the app needs.
          readinessProbe:
            httpGet: {path: "/readyz?generator=snowflake&generator=uuid7&generator=uuid4", port: 7391}
            periodSeconds: 5
            timeoutSeconds: 5
          # There is no CPU limit, as the app would wait while the daemon was throttled.
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            runAsUser: 7390
            runAsGroup: 7390
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      containers:
        - name: app
          image: your-app
          volumeMounts:
            - {name: idmint-socket, mountPath: /run/idmint, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      volumes:
        - name: idmint-config
          configMap: {name: idmint}
        - name: idmint-secret
          secret: {secretName: idmint, defaultMode: 0440}
        - name: idmint-socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
