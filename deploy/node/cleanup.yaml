# Replace KEELDNS_IMAGE with your image. See docs/node.md.
#
# Takes the agent's address and rules off each node. A pod becomes ready once its node is clean.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-local-dns-cleanup
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns-cleanup
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-local-dns-cleanup
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-local-dns-cleanup
    spec:
      automountServiceAccountToken: false
      hostNetwork: true
      dnsPolicy: Default
      priorityClassName: "system-node-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - operator: Exists
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cleanup
          args: [node, -cleanup, -stay, -pidfile=/run/keeldns/pid]
          resources:
            requests: {cpu: 25m, memory: 25Mi}
          image: "KEELDNS_IMAGE"
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_BIND_SERVICE]
          startupProbe:
            exec:
              command: [/keeldns, node, -ready, -pidfile=/run/keeldns/pid]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          volumeMounts:
            - {name: run, mountPath: /run/keeldns}
      volumes:
        - name: run
          emptyDir: {medium: Memory}
