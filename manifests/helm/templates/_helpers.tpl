{{/*
What the scheduler and the webhook have in common. Each template takes a dict of
root (the chart's context) and component ("scheduler" or "webhook").
*/}}

{{- define "corral.labels" -}}
app.kubernetes.io/name: corral
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "corral.clusterMetadata" -}}
name: corral-{{ .component }}
labels:
  {{- include "corral.labels" . | nindent 2 }}
{{- end }}

{{- define "corral.metadata" -}}
{{ include "corral.clusterMetadata" . }}
namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* The ServiceAccount, bound to the ClusterRole and the Role of the same name. */}}
{{- define "corral.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "corral.metadata" . | nindent 2 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include (eq $kind "Role" | ternary "corral.metadata" "corral.clusterMetadata") $ | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: corral-{{ $.component }}
subjects:
  - kind: ServiceAccount
    name: corral-{{ $.component }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* A pod's spec. It also takes command, port, and scheme ("http" or "https"). */}}
{{- define "corral.podSpec" -}}
{{- $values := index .root.Values .component -}}
{{- $image := .root.Values.image -}}
serviceAccountName: corral-{{ .component }}
enableServiceLinks: false
{{- with $image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
{{- if index $values $field }}
{{ pick $values $field | toYaml }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "corral.labels" $ | nindent 8 }}
  {{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containers:
  - name: {{ .component }}
    image: {{ printf "%s:%v" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
    imagePullPolicy: {{ $image.pullPolicy }}
    command: {{ toJson .command }}
    args:
      - --system-namespace={{ .root.Release.Namespace }}
      - --listen=0.0.0.0:{{ .port }}
    ports:
      - name: {{ .scheme }}
        containerPort: {{ .port }}
    startupProbe:
      httpGet: {path: /healthz, port: {{ .scheme }}, scheme: {{ upper .scheme }}}
      periodSeconds: 2
      timeoutSeconds: 2
      failureThreshold: 150
    livenessProbe:
      httpGet: {path: /healthz, port: {{ .scheme }}, scheme: {{ upper .scheme }}}
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {path: /readyz, port: {{ .scheme }}, scheme: {{ upper .scheme }}}
      periodSeconds: 5
      timeoutSeconds: 5
    {{- if eq .component "webhook" }}
    # Keeps answering until the API server has stopped sending calls here.
    lifecycle:
      preStop:
        sleep: {seconds: 5}
    {{- end }}
    resources:
      {{- toYaml $values.resources | nindent 6 }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - name: tmp
        mountPath: /tmp
volumes:
  # In memory, so that the webhook's private key never reaches the node's disk.
  - name: tmp
    emptyDir: {medium: Memory, sizeLimit: 16Mi}
{{- end }}
