{{- /*
Only what Corral reads has a type, and every other field is kept. One that exists is left out, and
the policy makes Helm leave ours alone when it drops out of the release that way.
*/}}
{{- $kinds := list
  (dict "wanted" .Values.podGroups.volcano "group" "scheduling.volcano.sh" "version" "v1beta1")
  (dict "wanted" .Values.podGroups.schedulerPlugins "group" "scheduling.x-k8s.io" "version" "v1alpha1")
}}
{{- range $kinds }}
{{- $name := printf "podgroups.%s" .group }}
{{- if .wanted }}
{{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name) }}
{{- $volcano := eq .group "scheduling.volcano.sh" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: corral
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: {{ .group }}
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups, singular: podgroup, shortNames: [pg]}
  versions:
    - name: {{ .version }}
      served: true
      storage: true
      {{- if not $volcano }}
      subresources:
        status: {}
      {{- end }}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: MinMember, type: integer, jsonPath: .spec.minMember}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                minMember: {type: integer, format: int32, minimum: 0}
                minResources:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                {{- if $volcano }}
                minTaskMember:
                  type: object
                  additionalProperties: {type: integer, format: int32}
                queue: {type: string}
                {{- else }}
                scheduleTimeoutSeconds: {type: integer, format: int32}
                {{- end }}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase: {type: string}
{{- end }}
{{- end }}
{{- end }}
