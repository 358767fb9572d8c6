# yaml-language-server: $schema=../../schemas/manifest.json
# Drains the clusters labelled region=eu-west-1 each Sunday night. The window opens early, since a move takes minutes.
apiVersion: kubetide.dev/v1
kind: TaintSchedule
metadata: {name: eu-maintenance}
spec:
  clusterSelector: {matchLabels: {region: eu-west-1}}
  timezone: Europe/Dublin
  cluster: true
  taints: ["maintenance:NoExecute"]
  windows: [{name: sunday, start: "40 1 * * sun", end: "0 5 * * sun"}]
