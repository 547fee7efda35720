{{- $scheduler := dict "root" . "component" "scheduler" -}}
{{ include "corral.account" $scheduler }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "corral.clusterMetadata" $scheduler | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  # For how many pods a gang's Job runs at once.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # To notice when PodGroups come to be served.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [podgroups.scheduling.volcano.sh, podgroups.scheduling.x-k8s.io]
    verbs: [list, watch]
  # Patched for the status, which has no subresource here.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # To learn whether a bind that got no answer has landed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Placeholders are created and deleted, and the victims of preemption are deleted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Patched to choose a volume or a node for a claim that waits for its first consumer.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [list, watch]
  # A claim is given a finalizer, and then its devices and its pods.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list, watch, patch]
  # From Kubernetes 1.36, writing the allocation or the pods into the status takes both.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding, resourceclaims/status]
    verbs: [patch]
  # To refuse to start beside YuniKorn.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-mutations]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-validations]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To check the tokens of REST clients, and whether a pod with YuniKorn's labels could bind.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Bound to nobody. It lets a token read the scheduler's REST API from beyond loopback.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "corral.clusterMetadata" (dict "root" . "component" "viewer") | nindent 2 }}
rules:
  - nonResourceURLs: [/corral]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "corral.metadata" $scheduler | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # The last good settings.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [corral-state]
    verbs: [create, patch]
  # Which replica leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [corral-scheduler]
    verbs: [get, create, update]
