# Hands the GPU pods of labelled namespaces to Wattle. If Wattle does not answer, they stay as they are.
# Set caBundle to the authority of wattle serve --tls-cert, and point the Service at the server.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: wattle
webhooks:
  - &webhook
    name: bind.wattle.dev
    namespaceSelector:
      matchLabels: {wattle.dev/schedule: bind}
    clientConfig:
      service: {namespace: kube-system, name: wattle, port: 9280, path: /v1/admit/bind}
      caBundle: ""
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: None
    admissionReviewVersions: [v1]
  - <<: *webhook
    name: gate.wattle.dev
    namespaceSelector:
      matchLabels: {wattle.dev/schedule: gate}
    clientConfig:
      service: {namespace: kube-system, name: wattle, port: 9280, path: /v1/admit/gate}
      caBundle: ""
