{{- /* The Secret that the webhook only reads, or nothing if it makes its own certificates. */}}
{{- define "corral.externalSecret" }}
{{- with .Values.certificates }}
{{- .secretName | default (ternary "corral-webhook-certs" "" .certManager) }}
{{- end }}
{{- end }}
{{- $webhook := dict "root" . "component" "webhook" }}
{{- with .Values.certificates }}
{{- if and .issuerRef (not .certManager) }}
{{- fail "certificates.issuerRef needs certificates.certManager=true" }}
{{- end }}
{{- if .certManager }}
{{- if not .issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "corral.metadata" $webhook | nindent 2 }}
spec:
  selfSigned: {}
---
{{- end }}
# The webhook publishes ca.crt itself. cert-manager's injector would replace it with no overlap.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "corral.metadata" $webhook | nindent 2 }}
spec:
  secretName: {{ include "corral.externalSecret" $ | quote }}
  issuerRef: {{ .issuerRef | default (dict "name" "corral-webhook") | toJson }}
  subject: {organizations: [corral]}
  dnsNames: [corral-webhook.{{ $.Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
{{- end }}
{{- end }}
