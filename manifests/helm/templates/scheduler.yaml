{{- $scheduler := dict "root" . "component" "scheduler" "command" (list "corral" "scheduler") "port" 9080 "scheme" "http" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "corral.metadata" $scheduler | nindent 2 }}
spec:
  # A leader and a warm standby.
  replicas: {{ if .Values.sandboxPort }}0{{ else }}2{{ end }}
  selector:
    matchLabels:
      {{- include "corral.labels" $scheduler | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "corral.labels" $scheduler | nindent 8 }}
    spec:
      {{- include "corral.podSpec" $scheduler | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "corral.metadata" $scheduler | nindent 2 }}
spec:
  selector:
    {{- include "corral.labels" $scheduler | nindent 4 }}
  ports:
    - name: http
      port: 9080
      targetPort: http
