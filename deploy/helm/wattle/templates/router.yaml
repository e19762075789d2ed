{{- if .Values.router.enabled }}
{{- $selector := include "wattle.selector" (list . "router") }}
{{- $name := print .Release.Name "-router" }}
{{- $own := .Values.router -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- if not .Values.cluster }}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- end }}
---
{{ include "wattle.binding" (dict "root" . "kind" "ClusterRole" "name" $name "account" $name) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $selector | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: http, port: 9290, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      annotations:
        checksum/wiring: {{ sha256sum .Values.cluster | quote }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "wattle.pod" (list . "router") | trim | nindent 6 }}
      terminationGracePeriodSeconds: 330 # longer than --drain-time
      {{- if not .Values.cluster }}
      initContainers:
        - name: wiring
          {{- include "wattle.image" . | nindent 10 }}
          args: [discover, kubernetes, --output=/etc/wattle/settings/cluster.yaml]
          resources: {{ toJson $own.resources }}
          {{- include "wattle.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/wattle/settings}
      {{- end }}
      containers:
        - name: router
          {{- include "wattle.image" . | nindent 10 }}
          args:
            - route
            - --listen=0.0.0.0:9290
            - --cluster=/etc/wattle/settings/cluster.yaml
            - {{ required "router.selector must give the model servers' labels" $own.selector | print "--selector=" | quote }}
            - --namespace={{ default .Release.Namespace $own.namespace }}
            - --kubeconfig
            - "" # the pod's own account
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: WATTLE_ROUTER_TOKEN
              valueFrom: {secretKeyRef: {name: {{ include "wattle.tokenSecret" . }}, key: router}}
            {{- with $own.workerKeySecret }}
            - {name: WATTLE_WORKER_KEY, valueFrom: {secretKeyRef: {name: {{ . }}, key: key}}}
            {{- end }}
          ports:
            - {name: http, containerPort: 9290}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 6
          resources: {{ toJson $own.resources }}
          {{- include "wattle.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/wattle/settings, readOnly: true}
      volumes:
        {{- if .Values.cluster }}
        - {name: settings, configMap: {name: {{ .Release.Name }}}}
        {{- else }}
        - {name: settings, emptyDir: {}}
        {{- end }}
{{- end }}
