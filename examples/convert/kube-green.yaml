apiVersion: kube-green.com/v1alpha1
kind: SleepInfo
metadata: {name: nights, namespace: staging}
spec:
  weekdays: "1-5"
  sleepAt: "20:00"
  wakeUpAt: "08:00"
  timeZone: Europe/Rome
  suspendCronJobs: true
  excludeRef:
    - {apiVersion: apps/v1, kind: Deployment, name: gateway}
    - matchLabels: {always-on: "true"}
---
# The gateway sleeps too, but for less long.
apiVersion: kube-green.com/v1alpha1
kind: SleepInfo
metadata: {name: gateway, namespace: staging}
spec:
  weekdays: "1-5"
  sleepAt: "23:00"
  wakeUpAt: "06:00"
  timeZone: Europe/Rome
  suspendStatefulSets: false
  includeRef:
    - {apiVersion: apps/v1, kind: Deployment, name: gateway}
