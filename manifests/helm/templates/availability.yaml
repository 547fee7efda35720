{{- range list "scheduler" "webhook" }}
{{- $part := dict "root" $ "component" . }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "corral.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that cannot start must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "corral.labels" $part | nindent 6 }}
{{- end }}
{{- $classes := list .Values.scheduler.priorityClassName .Values.webhook.priorityClassName }}
{{- if has "system-cluster-critical" $classes }}
---
# Some clusters admit this class outside kube-system only where a quota covers it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: corral-critical-pods
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: corral
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
{{- end }}
