# Replace KEELDNS_IMAGE with your image. See docs/node.md.
#
# The agents ask the central replicas here, since they may serve the kube-dns address themselves.
apiVersion: v1
kind: Service
metadata:
  name: kube-dns-upstream
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
spec:
  selector:
    k8s-app: kube-dns
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: 53}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: 53}
---
# A node's queries go here while its agent cannot answer. Nothing else may ask it: its replies are readdressed.
apiVersion: v1
kind: Service
metadata:
  name: kube-dns-fallback
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
spec:
  ipFamilies: [IPv4]
  selector:
    k8s-app: kube-dns
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: 53}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: 53}
---
apiVersion: v1
kind: Service
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
    k8s-app: node-local-dns
  annotations:
    prometheus.io/port: "9253"
    prometheus.io/scrape: "true"
spec:
  clusterIP: None
  selector:
    k8s-app: node-local-dns
  ports:
    - {name: metrics, port: 9253, targetPort: 9253}
    - {name: agent-metrics, port: 9353, targetPort: 9353}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
---
# It has a name of its own, so that pods of node-cache's manifest keep their Corefile until they are replaced.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-local-dns-corefile
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
data:
  Corefile: |
    # Everything goes to the central replicas, so that their Corefile holds here too. They see the node as the client.
    .:53 {
        errors
        bind __PILLAR__LOCAL__DNS__
        cache 30 {
            denial 9984 5
        }
        forward . __PILLAR__CLUSTER__DNS__ {
            force_tcp
            # Each new connection may reach another replica.
            max_age 30s
            max_connect_attempts 8
        }
        prometheus :9253
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
    k8s-app: node-local-dns
spec:
  selector:
    matchLabels:
      k8s-app: node-local-dns
  # The new agent starts beside the old one. That is why no ports are declared: they would keep it Pending.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-local-dns
        k8s-app: node-local-dns
      annotations:
        prometheus.io/port: "9253"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: node-local-dns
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
        - name: node-cache
          args:
            - node
            - "-localip=169.254.20.10"
            - "-upstreamsvc=kube-dns-upstream"
            - "-fallbacksvc=kube-dns-fallback"
            - -pidfile=/run/keeldns/pid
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
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 9353, path: /health}
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns, readOnly: true}
            - {name: run, mountPath: /run/keeldns}
      volumes:
        - name: config-volume
          configMap:
            name: node-local-dns-corefile
            items:
              - {key: Corefile, path: Corefile.base}
        - name: run
          emptyDir: {medium: Memory}
