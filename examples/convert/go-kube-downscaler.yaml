# Convert with --dialect go. Without it, the last two annotations are named as not carried over.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: preview
  annotations:
    downscaler/uptime: Mon-Fri 07:00-19:00 Europe/Berlin
    downscaler/force-downtime: 2027-12-23T13:00:00+01:00 - 2028-01-03T00:00:00+01:00
    downscaler/downscale-replicas: "1"
spec:
  replicas: 3
