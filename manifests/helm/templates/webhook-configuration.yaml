{{- $trusted := list "kube-system" .Release.Namespace | uniq }}
{{- $all := eq .Values.webhook.namespaces "all" }}
{{- $excluded := .Values.webhook.excludeNamespaces | default list }}
{{- if not (has .Values.webhook.namespaces (list "opted-in" "all")) }}
{{- fail (printf "webhook.namespaces is %q; use opted-in or all" (toString .Values.webhook.namespaces)) }}
{{- end }}
{{- if and $all (not $excluded) }}
{{- fail "webhook.namespaces=all needs webhook.excludeNamespaces: list the namespaces whose pods must start while Corral is down, or just kube-system" }}
{{- end }}
{{- $name := "kubernetes.io/metadata.name" }}
{{- $untrusted := dict "key" $name "operator" "NotIn" "values" $trusted }}
{{- $enabled := dict "key" "corral/enabled" "values" (list "true") }}
{{- $inside := list $untrusted (merge (dict "operator" "In") $enabled) }}
{{- $outside := list $untrusted (merge (dict "operator" "NotIn") $enabled) }}
{{- if $all }}
{{- $inside = list (dict "key" $name "operator" "NotIn" "values" (concat $trusted $excluded | uniq)) }}
{{- $outside = list $untrusted (dict "key" $name "operator" "In" "values" $excluded) }}
{{- end }}
{{- $managed := dict "root" . "selector" $inside "path" (ternary "/mutate/all" "/mutate" $all) }}
{{- $elsewhere := dict "root" . "selector" $outside "path" "/mutate/named" }}
{{- $anywhere := dict "root" . "selector" (list $untrusted) "path" "/mutate/named" }}
{{- define "corral.mutatingHook" }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: {{ .root.Release.Namespace }}
        path: {{ .path }}
        port: {{ .root.Values.sandboxPort | default 443 }}
    namespaceSelector:
      matchExpressions:
        {{- range .selector }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- /* Takes the API group, the operations and the resources. */}}
{{- define "corral.rule" }}
      - apiGroups: [{{ index . 0 | quote }}]
        apiVersions: [v1]
        operations: [{{ index . 1 }}]
        resources: [{{ index . 2 }}]
        scope: Namespaced
{{- end }}
{{- $pods := include "corral.rule" (list "" "CREATE" "pods") }}
{{- $bindings := include "corral.rule" (list "" "CREATE" "pods/binding, bindings") }}
{{- $workloads := print
  (include "corral.rule" (list "" "CREATE, UPDATE" "replicationcontrollers"))
  (include "corral.rule" (list "apps" "CREATE, UPDATE" "daemonsets, deployments, replicasets, statefulsets"))
  (include "corral.rule" (list "batch" "CREATE, UPDATE" "cronjobs, jobs"))
}}
# The webhook fills in each caBundle, and keeps the scheduler names in the conditions below equal
# to the setting service.schedulerNames.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: corral
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  {{- with include "corral.externalSecret" . }}
  annotations:
    corral/external-secret: {{ quote . }}
  {{- end }}
webhooks:
  # Every pod of a managed namespace, less those that a node needs in order to become ready.
  - name: managed.pods.corral.internal
    {{- include "corral.mutatingHook" $managed }}
    rules: {{- $pods }}
    matchConditions:
      - name: not-a-mirror-pod
        expression: >-
          {{- include "corral.notMirror" . | nindent 10 }}
      - name: not-another-schedulers-daemon
        expression: >-
          {{- include "corral.notDaemon" . | nindent 10 }}
          || object.{{ include "corral.namesUs" . }}
  # Elsewhere, only the pods that ask for Corral by name.
  - name: named.pods.corral.internal
    {{- include "corral.mutatingHook" $elsewhere }}
    rules: {{- $pods }}
    matchConditions:
      - name: names-corral
        expression: >-
          object.{{ include "corral.namesUs" . }}
      - name: not-a-mirror-pod
        expression: >-
          {{- include "corral.notMirror" . | nindent 10 }}
  # Edits of what the scheduler believes about one of its pods, also through a subresource.
  - name: updates.pods.corral.internal
    {{- include "corral.mutatingHook" $anywhere }}
    rules: {{- include "corral.rule" (list "" "UPDATE" (ternary "pods, pods/*" "pods" .Values.webhook.guardSubresources)) }}
    matchConditions:
      - name: marks-change
        expression: >-
          {{- include "corral.podMarksChange" . | nindent 10 }}
  {{- if .Values.webhook.guardSubresources }}
  # A tenant's Binding would skip the queue. Whoever may bind in every namespace is a scheduler.
  - name: managed.bindings.corral.internal
    {{- include "corral.mutatingHook" $managed }}
    rules: {{- $bindings }}
    matchConditions:
      - name: not-a-schedulers
        expression: >-
          {{ include "corral.notScheduler" . }} &&
          {{- include "corral.mayNotBindEverywhere" . | nindent 10 }}
  # Elsewhere, only one that would write Corral's keys onto the pod.
  - name: named.bindings.corral.internal
    {{- include "corral.mutatingHook" $elsewhere }}
    rules: {{- $bindings }}
    matchConditions:
      - name: marked-and-not-a-schedulers
        expression: >-
          {{ include "corral.notScheduler" . }} &&
          {{- include "corral.bindingHasMarks" . | nindent 10 }} &&
          {{- include "corral.mayNotBindEverywhere" . | nindent 10 }}
  {{- end }}
  # New workloads, and edits that can change whom a template runs as.
  - name: managed.workloads.corral.internal
    {{- include "corral.mutatingHook" $managed }}
    rules: {{- $workloads }}
    matchConditions:
      - name: user-may-change
        expression: >-
          {{- include "corral.templateUserMayChange" . | nindent 10 }}
  - name: named.workloads.corral.internal
    {{- include "corral.mutatingHook" $elsewhere }}
    rules: {{- $workloads }}
    matchConditions:
      - name: names-corral-and-user-may-change
        expression: >-
          {{ include "corral.template" "object" }}.{{ include "corral.namesUs" . }} &&
          {{- include "corral.templateUserMayChange" . | nindent 10 }}
