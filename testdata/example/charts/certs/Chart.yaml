apiVersion: v2
name: certs
version: 1.0.0
