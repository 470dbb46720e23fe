apiVersion: v2
name: web
description: A small web server
version: 1.0.0
