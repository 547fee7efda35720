{{- if .Values.networkPolicy.enabled }}
{{- range $component, $port := dict "scheduler" "http" "webhook" "https" }}
{{- $part := dict "root" $ "component" $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "corral.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "corral.labels" $part | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ $port }}
      {{- with index $.Values.networkPolicy (print $component "From") }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range $.Values.networkPolicy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
        # Some clusters give pods the API server's name, not its address.
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
{{- end }}
{{- end }}
