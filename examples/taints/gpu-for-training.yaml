# yaml-language-server: $schema=../../schemas/manifest.json
# At night, only pods that tolerate the taint are scheduled onto the GPU nodes.
apiVersion: kubetide.dev/v1
kind: TaintSchedule
metadata: {name: gpu-for-training}
spec:
  clusters: [ml]
  timezone: Europe/Berlin
  nodes: {matchLabels: {pool: gpu}}
  taints: ["reserved=training:NoSchedule"]
  windows: [{name: night, start: "0 20 * * *", end: "0 7 * * *"}]
