{{- define "corral.monitoringMetadata" -}}
name: corral
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- merge (dict "app.kubernetes.io/name" "corral") .Values.monitoring.labels | toYaml | nindent 2 }}
{{- end }}
{{- $here := printf "namespace=%q" .Release.Namespace }}
{{- $secret := include "corral.externalSecret" . }}
{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "corral.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
  endpoints:
    - port: http
    - port: https
      scheme: https
      tlsConfig:
        serverName: corral-webhook.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ $secret | default "corral-webhook-certs" | quote }}, key: ca.crt}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "corral.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    - name: corral
      rules:
        - alert: CorralHasNoLeader
          expr: absent(corral_leader{ {{- $here -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No scheduler leads, so no pod is placed. Run corral doctor.
        - alert: CorralWebhookIsDown
          expr: absent(corral_webhook_certificate_expiry_timestamp_seconds{ {{- $here -}} })
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No webhook replica answers, so managed namespaces cannot create pods.
        - alert: CorralIsBehind
          expr: corral_ready{ {{- $here -}} } == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A scheduler's watches are not up to date. Its /readyz names the kinds.
        - alert: CorralHasNoStandby
          expr: count(corral_ready{ {{- $here -}} } == 1) < 2
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Only one scheduler is ready, so a failover would have to wait for a restart.
        - alert: CorralWritesAreFailing
          expr: sum by (kind) (rate(corral_writes_total{ {{- $here }},outcome=~"refused|retried"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The API server keeps refusing or failing the scheduler's writes. See its log.
        - alert: CorralBooksDrifted
          expr: increase(corral_audit_drifts_total{ {{- $here -}} }[1h]) > 0
          labels: {severity: warning}
          annotations:
            summary: A scheduler found its books wrong and rebuilt them. Report this with its log.
        - alert: CorralCertificateExpiresSoon
          expr: corral_webhook_certificate_expiry_timestamp_seconds{ {{- $here -}} } - time() < 14 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate has not been renewed. Run corral-webhook certs status.
{{- end }}
