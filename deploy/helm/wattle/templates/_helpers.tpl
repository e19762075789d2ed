{{/* These take a list: the root, and the component's name. */}}
{{- define "wattle.selector" -}}
app.kubernetes.io/name: wattle
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "wattle.pod" -}}
{{- $root := first . }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with get $root.Values (last .) }}
{{- with .priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
nodeSelector: {{ toJson (default dict .nodeSelector) }}
tolerations: {{ toJson .tolerations }}
{{- end }}
enableServiceLinks: false
{{- end }}

{{- define "wattle.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "wattle.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "wattle.tokenSecret" -}}
{{ default (printf "%s-tokens" .Release.Name) .Values.tokenSecret }}
{{- end }}

{{/* Binds a role to an account. It takes root, kind, name, account and, for a Role, namespace. */}}
{{- define "wattle.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
