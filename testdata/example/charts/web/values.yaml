image: registry.example.org/images/web:1.0.0
replicas: 1
greeting: Hello
password: ""
# The demo's pods are simulated. These make them slow to start, or keep them from ever turning ready.
startup: 1s
broken: false
