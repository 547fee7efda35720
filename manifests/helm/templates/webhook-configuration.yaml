{{- $trusted := list "kube-system" .Release.Namespace | uniq }}
{{- $all := eq .Values.webhook.namespaces "all" }}
{{- $excluded := .Values.webhook.excludeNamespaces | default list }}
{{- if not (has .Values.webhook.namespaces (list "opted-in" "all")) }}
{{- fail (printf "webhook.namespaces is %q; use opted-in or all" (toString .Values.webhook.namespaces)) }}
{{- end }}
{{- if and $all (not $excluded) }}
{{- fail "webhook.namespaces=all needs webhook.excludeNamespaces: list the namespaces whose pods must start while Corral is down, or just kube-system" }}
{{- end }}
{{- /* webhook/registration.py writes this same text, so that equal names cost no write. */}}
{{- $namesUs := printf "object.spec.schedulerName in %s" (toJson .Values.schedulerNames) }}
{{- /* Who is calling counts too: anyone can write the annotation or the owner reference. */}}
{{- $notMirror := `!(request.userInfo.?groups.orValue([]).exists(g, g in ["system:nodes", "system:masters"]) && "kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))` }}
{{- $notDaemon := `!(request.userInfo.?username.orValue("") in ["system:serviceaccount:kube-system:daemon-set-controller", "system:kube-controller-manager"] && object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet"))` }}
{{- define "corral.podCreateHook" }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: {{ .namespace }}
        path: {{ .path }}
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
{{- end }}
# The webhook fills in each caBundle, and keeps the scheduler names in the conditions below equal
# to the setting service.schedulerNames.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: corral
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
webhooks:
  # Every pod of a managed namespace, less those that a node needs in order to become ready.
  - name: managed.pods.corral.internal
    {{- include "corral.podCreateHook" (dict "namespace" .Release.Namespace "path" (ternary "/mutate/all" "/mutate" $all)) }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ ternary (concat $trusted $excluded | uniq) $trusted $all | toJson }}
        {{- if not $all }}
        - key: corral/enabled
          operator: In
          values: ["true"]
        {{- end }}
    matchConditions:
      - name: not-a-mirror-pod
        expression: >-
          {{ $notMirror }}
      - name: not-another-schedulers-daemon
        expression: >-
          {{ $notDaemon }} || {{ $namesUs }}
  # Elsewhere, only the pods that ask for Corral by name.
  - name: named.pods.corral.internal
    {{- include "corral.podCreateHook" (dict "namespace" .Release.Namespace "path" "/mutate/named") }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ toJson $trusted }}
        {{- if $all }}
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson $excluded }}
        {{- else }}
        - key: corral/enabled
          operator: NotIn
          values: ["true"]
        {{- end }}
    matchConditions:
      - name: names-corral
        expression: >-
          {{ $namesUs }}
      - name: not-a-mirror-pod
        expression: >-
          {{ $notMirror }}
