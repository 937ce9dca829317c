apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dbsleuth.name" . }}
  labels: {{- include "dbsleuth.labels" . | nindent 4 }}
data:
  dbsleuth.toml: {{ toJson .Values.config }}
