apiVersion: certs.example.org/v1
kind: Certificate
metadata:
  name: {{ .Release.Name }}
spec:
  host: shop.example.org
