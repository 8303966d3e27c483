# Where apps' egress proxies ask which sandbox has which address. It answers no one else.
apiVersion: v1
kind: Service
metadata:
  name: threadyard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "threadyard.labels" . | nindent 4 }}
spec:
  selector: {{- include "threadyard.selector" . | nindent 4 }}
  ports:
    - {name: directory, port: 8081, targetPort: directory}
