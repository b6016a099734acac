apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://@STATE@/containerd.sock
authentication:
  x509:
    clientCAFile: "@STATE@/ca.crt"
clusterDomain: cluster.local
clusterDNS: ["@ADDRESS@"]
resolvConf: ""
# Take the machine as it is.
failSwapOn: false
oomScoreAdj: 0
protectKernelDefaults: true
volumePluginDir: "@STATE@/volume-plugins"
# The disk is the machine's, and freeing it is not the node's business.
evictionHard:
  memory.available: 50Mi
imageGCHighThresholdPercent: 100
