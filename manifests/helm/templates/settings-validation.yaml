# The webhook fills in the caBundle. It fails open, since the scheduler refuses bad settings too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: corral
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
webhooks:
  - name: settings.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: {{ .Release.Namespace | quote }}
        path: /validate/settings
        port: {{ .Values.sandboxPort | default 443 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
        scope: Namespaced
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    matchConditions:
      - name: holds-settings
        expression: >-
          object.metadata.?name.orValue("") in ["yunikorn-defaults", "yunikorn-configs", "corral-config"]
      # A bad value that got through must not keep a label or a finalizer from being changed.
      - name: changes-a-value
        expression: >-
          oldObject == null || object.?data != oldObject.?data || object.?binaryData != oldObject.?binaryData
