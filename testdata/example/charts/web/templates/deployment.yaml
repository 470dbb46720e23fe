apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}, version: {{ .Chart.Version }}}
      annotations:
        sim.test/ready-after: {{ .Values.startup }}
        sim.test/fail: {{ .Values.broken | quote }}
    spec:
      containers:
      - name: main
        image: {{ .Values.image | quote }}
