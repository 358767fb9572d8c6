# yaml-language-server: $schema=../../schemas/manifest.json
# One total for all production clusters. Your pipeline deploys the workload to each; kubetide sets their shares.
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: checkout}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  targets: [{kind: Deployment, namespace: shop, name: checkout}]
  windows: [{name: day, schedule: "* 8-21 * * *", desiredReplicas: 60}]
  otherwise: 12
  placement:
    spreadConstraints: [{spreadByField: region, minGroups: 2}]
    replicaScheduling: {replicaSchedulingType: Divided}
  failoverAfter: 5m
