{{- $scheduler := dict "root" . "component" "scheduler" -}}
# Without it, renewals would queue with the scheduler's own binds, and a burst could cost the Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "corral.clusterMetadata" $scheduler | nindent 2 }}
spec:
  matchingPrecedence: 200
  priorityLevelConfiguration:
    name: leader-election
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: corral-scheduler
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [get, update]
