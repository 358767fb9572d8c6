# Three offices share a development cluster. Each team labels its namespaces, such as office=berlin.
apiVersion: kubetide.dev/v1
kind: Cluster
metadata: {name: dev, labels: {env: dev}}
spec: {connection: {context: dev}, maxOverride: 12h}
---
apiVersion: kubetide.dev/v1
kind: Cluster
metadata: {name: prod, labels: {env: prod}}
spec: {connection: {context: prod}, protected: true}
---
apiVersion: kubetide.dev/v1
kind: Calendar
metadata: {name: berlin}
spec: {holidays: [{country: DE, subdivision: BE}], dates: ["12-24", "2027-12-27..2027-12-31"]}
---
apiVersion: kubetide.dev/v1
kind: Calendar
metadata: {name: new-york}
spec: {holidays: [{country: US}], workingDates: ["2027-10-11"]}
---
apiVersion: kubetide.dev/v1
kind: Calendar
metadata: {name: tokyo}
spec: {holidays: [{country: JP}], dates: ["12-29..01-03"]}
---
# For every namespace, unless a schedule of a higher priority claims it.
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: default}
spec:
  clusterSelector: {matchLabels: {env: dev}}
  targets: [{kinds: [Deployment, StatefulSet, CronJob], namespaces: ["*"], excludeNamespaces: [ingress-nginx]}]
  windows: [{name: weekdays, schedule: "* * * * mon-fri", desiredReplicas: baseline}]
  otherwise: 0
---
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: berlin}
spec:
  clusters: [dev]
  priority: 10
  timezone: Europe/Berlin
  targets: [{kinds: [Deployment, StatefulSet, CronJob], namespaceSelector: {matchLabels: {office: berlin}}}]
  windows: [{name: day, start: "0 8 * * mon-fri", end: "0 20 * * mon-fri", desiredReplicas: baseline}]
  exceptCalendars: [berlin]
  otherwise: 0
---
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: new-york}
spec:
  clusters: [dev]
  priority: 10
  timezone: America/New_York
  targets: [{kinds: [Deployment, StatefulSet, CronJob], namespaceSelector: {matchLabels: {office: new-york}}}]
  windows: [{name: day, start: "0 7 * * mon-fri", end: "0 19 * * mon-fri", desiredReplicas: baseline}]
  exceptCalendars: [new-york]
  otherwise: "25%" # someone is always on call
---
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: tokyo}
spec:
  clusters: [dev]
  priority: 10
  timezone: Asia/Tokyo
  targets: [{kinds: [Deployment, StatefulSet, CronJob], namespaceSelector: {matchLabels: {office: tokyo}}}]
  windows: [{name: day, start: "0 9 * * mon-fri", end: "0 21 * * mon-fri", desiredReplicas: baseline}]
  exceptCalendars: [tokyo]
  otherwise: 0
---
# One team's week away. At all other times it desires nothing, so its office's hours apply.
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: search-offsite}
spec:
  clusters: [dev]
  priority: 20
  timezone: Europe/Berlin
  targets: [{kind: Deployment, namespace: search}]
  windows: [{name: offsite, dates: ["2027-06-14..2027-06-18"], desiredReplicas: 0}]
  otherwise: keep
---
# It only raises counts, so it may select the protected cluster.
apiVersion: kubetide.dev/v1
kind: ScalingSchedule
metadata: {name: sale}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  timezone: America/New_York
  targets: [{kind: Deployment, namespace: shop}]
  windows: [{name: black-friday, from: 2027-11-25T18:00, until: 2027-11-30, atLeast: "400%", autoscalerMax: 120}]
