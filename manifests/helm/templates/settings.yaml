{{- /* With nothing to say, the chart leaves the ConfigMap for the operator to own. */ -}}
{{- $settings := deepCopy .Values.settings }}
{{- if hasKey $settings "service.schedulerNames" }}
{{- fail "Set the value schedulerNames instead of service.schedulerNames under settings: the webhook configuration needs it too." }}
{{- end }}
{{- $names := join "," .Values.schedulerNames }}
{{- if ne $names "corral,yunikorn" }}
{{- $_ := set $settings "service.schedulerNames" $names }}
{{- end }}
{{- /* Once it is the release's, it stays: deleting it would leave its last values in force. */}}
{{- $stored := lookup "v1" "ConfigMap" .Release.Namespace "corral-config" }}
{{- $isOurs := eq .Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) }}
{{- if or $settings $isOurs }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: corral-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: corral
  annotations:
    # It may also hold the operator's own keys, which a rollback or an uninstall must not delete.
    helm.sh/resource-policy: keep
{{- /* Without the field, a client-side upgrade, as in Helm 3, would erase those keys too. */}}
data:{{ if not $settings }} {}{{ end }}
  {{- range $key, $value := $settings }}
  {{ quote $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
{{- end }}
