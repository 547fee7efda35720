{{/*
The CEL tests that decide whether the API server calls the webhook. They name the same keys as
webhook/marks.py, and the same callers as webhook/callers.py. The API server evaluates every
condition of a hook, so a costly test goes behind a cheap one in the same expression.
*/}}

{{- define "corral.caller" -}}
request.userInfo.?username.orValue("")
{{- end }}

{{- define "corral.notScheduler" -}}
{{ include "corral.caller" . }} != "system:serviceaccount:{{ .Release.Namespace }}:corral-scheduler"
{{- end }}

{{/* Follows a pod or a template. webhook/registration.py writes this same text, so that equal names cost no write. */}}
{{- define "corral.namesUs" -}}
spec.schedulerName in {{ toJson .Values.schedulerNames }}
{{- end }}

{{/* Who is calling counts too: anyone can write the annotation or the owner reference. */}}
{{- define "corral.notMirror" -}}
!(request.userInfo.?groups.orValue([]).exists(g, g in ["system:nodes", "system:masters"])
&& "kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
{{- end }}

{{- define "corral.notDaemon" -}}
!({{ include "corral.caller" . }} in
["system:serviceaccount:kube-system:daemon-set-controller", "system:kube-controller-manager"]
&& object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet"))
{{- end }}

{{/* The next two compare the metadata `new` and `old`. This one: the user, application or queue. */}}
{{- define "corral.filingDiffers" -}}
["yunikorn.apache.org/app-id", "applicationId", "spark-app-selector",
"yunikorn.apache.org/queue", "queue", "volcano.sh/queue-name"].exists(k, new.?labels[?k] != old.?labels[?k])
|| ["yunikorn.apache.org/app-id", "yunikorn.apache.org/queue",
"volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name",
"yunikorn.apache.org/user.info"].exists(k, new.?annotations[?k] != old.?annotations[?k])
{{- end }}

{{- define "corral.marksDiffer" -}}
{{ include "corral.filingDiffers" . }}
|| ["yunikorn.apache.org/username", "placeholder"].exists(k, new.?labels[?k] != old.?labels[?k])
|| [new, old].exists(m, m.?annotations.orValue({}).exists(k,
(k.startsWith("corral/") && !k.startsWith("corral/topology-")
&& !(k in ["corral/gang", "corral/disruption"])
|| k in ["internal.yunikorn.apache.org/placeholder", "yunikorn.apache.org/placeholder"])
&& new.?annotations[?k] != old.?annotations[?k]))
{{- end }}

{{- define "corral.podMarksChange" -}}
{{ include "corral.notScheduler" . }}
&& oldObject.{{ include "corral.namesUs" . }}
&& [object.metadata].exists(new, [oldObject.metadata].exists(old,
(new.?labels != old.?labels || new.?annotations != old.?annotations)
&& ({{ include "corral.marksDiffer" . }})
|| new.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet"
&& !old.?ownerReferences.orValue([]).exists(p, p.kind == o.kind && p.apiVersion == o.apiVersion
&& p.uid == o.uid && p.?controller == o.?controller))))
{{- end }}

{{- define "corral.bindingHasMarks" -}}
[object.metadata].exists(new, [dyn({})].exists(old,
{{ include "corral.marksDiffer" . }}))
{{- end }}

{{- define "corral.mayNotBindEverywhere" -}}
{{ include "corral.caller" . }} != "system:kube-scheduler"
&& !authorizer.group("").resource("pods").subresource("binding").check("create").allowed()
{{- end }}

{{/* Takes "object" or "oldObject". */}}
{{- define "corral.template" -}}
(has({{ . }}.spec.jobTemplate) ? {{ . }}.spec.jobTemplate : {{ . }}).spec.template
{{- end }}

{{/* A user's edit of their own containers changes no one's identity, so it needs no call. */}}
{{- define "corral.templateUserMayChange" -}}
!({{ include "corral.caller" . }} in
["system:serviceaccount:kube-system:deployment-controller", "system:kube-controller-manager"])
&& (request.operation == "CREATE"
|| [{{ include "corral.template" "object" }}].exists(now,
[{{ include "corral.template" "oldObject" }}].exists(was,
[now.?metadata.orValue({})].exists(new, [was.?metadata.orValue({})].exists(old,
{{ include "corral.filingDiffers" . }}
|| now.spec.?schedulerName != was.spec.?schedulerName
|| (now.spec.?containers != was.spec.?containers
|| now.spec.?initContainers != was.spec.?initContainers)
&& !old.?annotations[?"yunikorn.apache.org/user.info"].orValue("")
.startsWith('{"user":"' + {{ include "corral.caller" . }} + '",'))))))
{{- end }}
