# yaml-language-server: $schema=../../schemas/manifest.json
# What an hour costs on this cluster, for `savings` and `estimate`. See docs/savings.md.
apiVersion: kubetide.dev/v1
kind: Cluster
metadata: {name: dev-eu, labels: {env: dev}}
spec:
  connection:
    eks: {name: dev-eu, region: eu-west-1}
  prices:
    currency: EUR
    cpuHour: 0.03
    gibHour: 0.004
    instances: {m6i.large: 0.096, db.t4g.medium: 0.065}
