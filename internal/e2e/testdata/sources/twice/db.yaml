apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata: {name: db}
spec:
  version: 1.0.0
  version: 1.10
