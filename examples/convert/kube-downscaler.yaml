apiVersion: v1
kind: Namespace
metadata:
  name: dev
  annotations:
    downscaler/uptime: Mon-Fri 07:30-20:30 Europe/London
    downscaler/downtime: 2027-12-24T00:00:00+00:00-2027-12-27T00:00:00+00:00
---
# A workload needs no spec here.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vpn
  namespace: dev
  annotations: {downscaler/exclude: "true"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: dev
  annotations: {downscaler/uptime: Mon-Mon 06:00-10:00 Europe/London}
