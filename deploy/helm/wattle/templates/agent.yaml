{{- if .Values.agent.enabled }}
{{- $selector := include "wattle.selector" (list . "agent") }}
{{- $own := .Values.agent }}
{{- $caps := and $own.setCaps (not .Values.scheduler.dryRun) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-agent
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      hostPID: true # to find the pod of each process on a GPU
      {{- with $own.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- include "wattle.pod" (list . "agent") | trim | nindent 6 }}
      containers:
        # It listens on no port, so it has no probe: the scheduler raises the alarm silent_agent.
        - name: agent
          {{- include "wattle.image" . | nindent 10 }}
          args:
            - agent
            - --node=$(NODE_NAME)
            - --server={{ ternary "http" "https" (empty .Values.tlsSecret) }}://{{ .Release.Name }}.{{ .Release.Namespace }}.svc:9280
            - --token-file=/etc/wattle/tokens/agent
            {{- if .Values.tlsSecret }}
            - --tls-ca=/etc/wattle/tls/ca.crt
            {{- end }}
            {{- if $caps }}
            - --set-caps
            - --state-file=/var/lib/wattle-agent/safe-share
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # NVIDIA's runtime then brings NVML and every GPU, and takes none from jobs.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          resources: {{ toJson $own.resources }}
          {{- if $caps }}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [SYS_ADMIN]}
          {{- else }}
          {{- include "wattle.unprivileged" . | nindent 10 }}
          {{- end }}
          volumeMounts:
            - {name: tokens, mountPath: /etc/wattle/tokens, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/wattle/tls, readOnly: true}
            {{- end }}
            {{- if $caps }}
            - {name: state, mountPath: /var/lib/wattle-agent}
            {{- end }}
      volumes:
        - name: tokens
          secret: {secretName: {{ include "wattle.tokenSecret" . }}, items: [{key: agent, path: agent}]}
        {{- with .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ . }}, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
        {{- if $caps }}
        - {name: state, hostPath: {path: /var/lib/wattle-agent, type: DirectoryOrCreate}}
        {{- end }}
{{- end }}
