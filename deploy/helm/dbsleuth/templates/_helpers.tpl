{{- define "dbsleuth.name" -}}
{{- ternary .Release.Name (printf "%s-dbsleuth" .Release.Name) (contains "dbsleuth" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "dbsleuth.labels" -}}
app.kubernetes.io/name: dbsleuth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dbsleuth.pod" -}}
# A Service's links would be variables that start with DBSLEUTH_ and name no setting.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "dbsleuth.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
