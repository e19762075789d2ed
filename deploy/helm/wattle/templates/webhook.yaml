{{- if .Values.webhook.enabled }}
{{- if not .Values.tlsSecret }}{{ fail "the webhook needs tlsSecret" }}{{ end }}
{{- if not (or .Values.webhook.caBundle .Values.webhook.annotations) }}
{{- fail "the webhook needs webhook.caBundle, or annotations that have it filled in" }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
  annotations: {{ toJson .Values.webhook.annotations }}
webhooks:
  {{- range list "bind" "gate" }}
  - name: {{ . }}.wattle.dev
    namespaceSelector:
      matchLabels: {wattle.dev/schedule: {{ . }}}
    clientConfig:
      service: {namespace: {{ quote $.Release.Namespace }}, name: {{ $.Release.Name }}, port: 9280, path: /v1/admit/{{ . }}}
      {{- with $.Values.webhook.caBundle }}
      caBundle: {{ b64enc . }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
  {{- end }}
{{- end }}
