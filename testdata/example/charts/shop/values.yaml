replicas: 1
greeting: Welcome
