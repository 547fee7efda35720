{{- if .Values.renderNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: corral
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
