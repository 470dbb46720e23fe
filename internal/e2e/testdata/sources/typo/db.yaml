apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata: {name: db}
spec:
  variants:
  - name: default
    require: [{package: disk}]
