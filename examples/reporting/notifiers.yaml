# yaml-language-server: $schema=../../schemas/manifest.json
# The platform team hears of every failure. A team hears only of its own namespaces. See docs/notifications.md.
apiVersion: kubetide.dev/v1
kind: Notifier
metadata: {name: platform}
spec:
  teams: {urlSecret: kubetide/teams-platform}
---
apiVersion: kubetide.dev/v1
kind: Notifier
metadata: {name: shop}
spec:
  clusterSelector: {matchLabels: {env: dev}}
  namespaces: [shop, "shop-*"]
  events: [failed, recovered, ready, sleepSoon]
  slack: {urlSecret: kubetide/slack-shop}
---
apiVersion: kubetide.dev/v1
kind: Notifier
metadata: {name: audit}
spec:
  events: [override, drift]
  webhook: {urlSecret: kubetide/audit-url, keySecret: kubetide/audit-key}
