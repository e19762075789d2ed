apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
data:
  cluster.yaml: {{ toJson .Values.cluster }}
  discovery.yaml: {{ toJson .Values.discovery }}
  policy.yaml: {{ toJson (default "preset: wattle\n" .Values.policy) }}
{{- if not .Values.tokenSecret }}
{{- $name := include "wattle.tokenSecret" . }}
{{- $kept := default dict (lookup "v1" "Secret" .Release.Namespace $name).data }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
data:
  {{- range list "operator" "reader" "agent" "router" }}
  {{ . }}: {{ default (randAlphaNum 40 | b64enc) (get $kept .) }}
  {{- end }}
{{- end }}
