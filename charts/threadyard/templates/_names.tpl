{{/* A cluster has one operator, as it has one of each CRD, so no name depends on the release. */}}
{{- define "threadyard.selector" -}}
app.kubernetes.io/name: threadyard
app.kubernetes.io/component: operator
{{- end }}

{{- define "threadyard.labels" -}}
{{ include "threadyard.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "threadyard.image" -}}
{{- $repository := required "image.repository: name the image that `make push` built" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "threadyard.egressImage" -}}
{{- if .Values.image.egressDigest -}}
{{ .Values.image.repository }}@{{ .Values.image.egressDigest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}-egress
{{- end -}}
{{- end }}
