{{- $webhook := dict "root" . "component" "webhook" "command" (list "corral-webhook" "serve") "port" 9089 "scheme" "https" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "corral.metadata" $webhook | nindent 2 }}
spec:
  replicas: {{ if .Values.sandboxPort }}0{{ else }}{{ .Values.webhook.replicas }}{{ end }}
  # The webhook fails closed, so an upgrade starts a new replica before it stops an old one.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "corral.labels" $webhook | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "corral.labels" $webhook | nindent 8 }}
    spec:
      {{- include "corral.podSpec" $webhook | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "corral.metadata" $webhook | nindent 2 }}
spec:
  {{- if .Values.sandboxPort }}
  # The API server still checks the certificate against this Service's name.
  type: ExternalName
  externalName: localhost
  {{- else }}
  selector:
    {{- include "corral.labels" $webhook | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
  {{- end }}
