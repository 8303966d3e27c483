{{- $placement := dict "imagePullPolicy" .Values.image.pullPolicy "imagePullSecrets" .Values.imagePullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
{{- $settings := dict "name" "threadyard" "namespace" .Release.Namespace "image" (include "threadyard.image" .) "egressImage" (include "threadyard.egressImage" .) "placement" $placement }}
{{- $settings = merge $settings (pick .Values "clusterAssignsIds" "caps" "network" "reaper") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: threadyard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "threadyard.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "threadyard.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "threadyard.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: threadyard
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "threadyard.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "threadyard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, threadyard_operator]
          env:
            - name: THREADYARD_OPERATOR
              value: {{ toJson $settings | quote }}
            # The replica's name on the Lease. Without it kopf also blocks on a reverse lookup.
            - name: POD_ID
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: health, containerPort: 8080}
            - {name: directory, containerPort: 8081}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          # It opens once the cache is full.
          readinessProbe:
            tcpSocket: {port: directory}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 15
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: threadyard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "threadyard.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "threadyard.selector" . | nindent 6 }}
{{- end }}
