{{- if .Values.migration.enabled }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "dbsleuth.name" . }}-migrate
  labels: {{- include "dbsleuth.labels" . | nindent 4 }}
  annotations:
    # Never on a rollback: a step down can lose rows, so it is the operator's to take.
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 900
  template:
    metadata:
      labels:
        {{- include "dbsleuth.labels" . | nindent 8 }}
        app.kubernetes.io/component: migrate
    spec:
      {{- include "dbsleuth.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "dbsleuth.container" . | nindent 10 }}
          args: [migrate]
          env:
            - name: DBSLEUTH_STORE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.migration.secretName | default .Values.secretName | quote }}
                  key: DBSLEUTH_STORE_URL
{{- end }}
