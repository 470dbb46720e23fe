apiVersion: v2
name: kubepkg-operator
description: Keeps a cluster's kubepkg Packages installed and up to date
type: application
version: 0.0.0-devel
appVersion: devel
kubeVersion: ">=1.29.0-0"
