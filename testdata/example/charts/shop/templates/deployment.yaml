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
      labels: {app: {{ .Release.Name }}}
      annotations: {sim.test/ready-after: 1s}
    spec:
      containers:
      - {name: main, image: "registry.example.org/{{ .Release.Name }}:1"}
