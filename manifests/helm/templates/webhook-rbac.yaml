{{- $webhook := dict "root" . "component" "webhook" -}}
{{ include "corral.account" $webhook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "corral.clusterMetadata" $webhook | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To keep caBundle and the scheduler names in its conditions current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [corral]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "corral.metadata" $webhook | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  {{- $external := include "corral.externalSecret" . }}
  {{- if $external }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ quote $external }}]
    verbs: [get, list, watch]
  {{- else }}
  # Kubernetes cannot limit create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [corral-webhook-certs]
    verbs: [get, list, watch, update]
  {{- end }}
