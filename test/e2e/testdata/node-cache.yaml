# All that matters to the program in NodeLocal DNSCache's manifest for iptables mode, with keeldns's image.
apiVersion: v1
kind: Service
metadata: {name: kube-dns-upstream, namespace: kube-system}
spec:
  selector: {k8s-app: kube-dns}
  ports:
  - {name: dns, port: 53, protocol: UDP}
  - {name: dns-tcp, port: 53, protocol: TCP}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-local-dns, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: node-local-dns}
  template:
    metadata:
      labels: {k8s-app: node-local-dns}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      priorityClassName: system-node-critical
      containers:
      - name: node-cache
        image: images.test/keeldns:1
        args: [-localip, "169.254.20.10,10.96.0.10", -conf, /etc/Corefile, -upstreamsvc, kube-dns-upstream, -pidfile, /tmp/node-cache.pid]
        securityContext:
          capabilities: {add: [NET_ADMIN]}
        resources:
          requests: {cpu: 25m, memory: 5Mi}
        ports:
        - {name: dns, containerPort: 53, protocol: UDP}
        - {name: dns-tcp, containerPort: 53}
        - {name: metrics, containerPort: 9253}
        livenessProbe:
          httpGet: {host: 169.254.20.10, port: 8080, path: /health}
          initialDelaySeconds: 60
        volumeMounts:
        - {name: xtables-lock, mountPath: /run/xtables.lock}
        - {name: config-volume, mountPath: /etc/coredns}
        - {name: kube-dns-config, mountPath: /etc/kube-dns}
      volumes:
      - name: xtables-lock
        hostPath: {path: /run/xtables.lock, type: FileOrCreate}
      - name: kube-dns-config
        configMap: {name: kube-dns, optional: true}
      - name: config-volume
        configMap:
          name: node-local-dns
          items: [{key: Corefile, path: Corefile.base}]
