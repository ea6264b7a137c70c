apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: {{.ControlIP}}
nodeRegistration:
  name: control
  criSocket: unix:///run/containerd/containerd.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{.Version}}
controlPlaneEndpoint: {{.ControlIP}}:6443
encryptionAlgorithm: ECDSA-P256
networking:
  serviceSubnet: {{.ServiceRange}}
  podSubnet: {{.PodRange}}
dns:
  imageRepository: {{.Registry}}
  imageTag: {{.DNSTag}}
