image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: corral
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# The names that Corral serves. The webhook writes the first onto pods.
schedulerNames: [corral, yunikorn]

# Keys of the ConfigMap corral-config, such as admissionController.nodeSelector.
settings: {}

# Also render the Namespace, as install.yaml does. With helm install, use --create-namespace.
renderNamespace: false

# Set by `corral sandbox`, where Corral runs as local processes: the loopback port of the webhook.
sandboxPort: 0

# Install a PodGroup resource definition, unless the cluster has one. Uninstalling leaves it.
podGroups:
  volcano: false
  schedulerPlugins: false

# The webhook's TLS certificate. By default it makes and renews its own.
certificates:
  # Have cert-manager issue it. An empty issuerRef means a self-signed Issuer from this chart.
  certManager: false
  issuerRef: {}
  # Or name a Secret of your own in the release's namespace, with ca.crt, tls.crt and tls.key.
  secretName: ""

# Both need the Prometheus Operator's resource definitions.
monitoring:
  serviceMonitor: false
  alerts: false
  # Put on both objects, for a Prometheus that selects them by label.
  labels: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach the scheduler's port, and the webhook's. Empty means any.
  schedulerFrom: []
  webhookFrom: []
  # Outbound, only DNS and these ports are open.
  apiServerPorts: [443, 6443]

scheduler:
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: system-cluster-critical

webhook:
  # opted-in: namespaces labelled corral/enabled=true. all: every one but excludeNamespaces.
  namespaces: opted-in
  excludeNamespaces: []
  # Guards Bindings and pods/status. Turning it off saves API server CPU on each of those writes,
  # and is safe only where no tenant is granted them.
  guardSubresources: true
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: system-cluster-critical
